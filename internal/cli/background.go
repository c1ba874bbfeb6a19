package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/host/launcher"
)

// backgroundCommand is what `kreg up` runs when there is no engine.
func backgroundCommand() *cli.Command {
	return &cli.Command{
		Name:   launcher.BackgroundCommand,
		Hidden: true,
		Action: action(atLeast(2), func(ctx context.Context, inv *invocation) error {
			return launcher.Background(ctx, inv.args[0], func(ctx context.Context) error {
				return Run(ctx, inv.streams, inv.args[1:])
			})
		}),
	}
}
