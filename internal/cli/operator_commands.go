package cli

import "github.com/urfave/cli/v2"

// operatorCommands make a fake operator and test upgrades.
func operatorCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name:        "fake-operator",
			Usage:       "make an operator for tests",
			Subcommands: []*cli.Command{fakeOperatorCreateCommand(), fakeOperatorRunCommand()},
		},
		{
			Name:        "upgrade",
			Usage:       "test an operator's upgrades",
			Subcommands: []*cli.Command{upgradeTestCommand()},
		},
	}
}
