package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/host/egress"
)

// relayCommand is run by kreg itself, inside the registry's container.
func relayCommand() *cli.Command {
	return &cli.Command{
		Name:      egress.RelayCommand,
		Hidden:    true,
		Usage:     "join standard input and output to a TCP address",
		ArgsUsage: "HOST:PORT",
		Action: action(exactly(1), func(ctx context.Context, inv *invocation) error {
			return egress.Relay(ctx, inv.args[0], inv.streams.In, inv.streams.Out)
		}),
	}
}
