package cli

import "github.com/urfave/cli/v2"

// fixtureCommands put a project's own images in the registry.
func fixtureCommands() []*cli.Command {
	return []*cli.Command{loadCommand(), buildCommand(), retagCommand(), publishCommand()}
}
