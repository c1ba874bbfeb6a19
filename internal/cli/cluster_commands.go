package cli

import "github.com/urfave/cli/v2"

// clusterCommands make and wire kind clusters.
func clusterCommands() []*cli.Command {
	return []*cli.Command{}
}
