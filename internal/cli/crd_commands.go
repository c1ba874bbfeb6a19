package cli

import "github.com/urfave/cli/v2"

// crdCommands check CRDs.
func crdCommands() []*cli.Command {
	return []*cli.Command{{
		Name:        "crd",
		Usage:       "check that CRDs are safe to upgrade",
		Subcommands: []*cli.Command{crdCheckCommand()},
	}}
}
