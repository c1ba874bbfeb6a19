package cli

import "github.com/urfave/cli/v2"

// storeCommands serve, list and clean up what is stored.
func storeCommands() []*cli.Command {
	return []*cli.Command{serveCommand(), imagesCommand(), rmCommand(), pruneCommand()}
}
