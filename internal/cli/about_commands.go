package cli

import "github.com/urfave/cli/v2"

// aboutCommands describe kreg itself.
func aboutCommands() []*cli.Command {
	return []*cli.Command{versionCommand(), completionCommand(), completeCommand(), healthCommand()}
}
