package cli

import "github.com/urfave/cli/v2"

// catalogCommands work on operator catalogs.
func catalogCommands() []*cli.Command {
	return []*cli.Command{}
}
