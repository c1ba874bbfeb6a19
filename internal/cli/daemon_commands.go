package cli

import "github.com/urfave/cli/v2"

// daemonCommands start, stop and inspect the registry.
func daemonCommands() []*cli.Command {
	return []*cli.Command{upCommand(), downCommand(), statusCommand(), logsCommand(), doctorCommand(), backgroundCommand()}
}
