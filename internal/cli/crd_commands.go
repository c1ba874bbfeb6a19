package cli

import "github.com/urfave/cli/v2"

// crdCommands check CRDs.
func crdCommands() []*cli.Command {
	return []*cli.Command{}
}
