package cli

import (
	"context"

	"github.com/urfave/cli/v2"
)

func logsCommand() *cli.Command {
	return &cli.Command{
		Name:  "logs",
		Usage: "print the registry's log",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "keep printing until interrupted"},
		},
		Action: action(exactly(0), func(ctx context.Context, inv *invocation) error {
			return inv.ws.Logs(ctx, inv.streams.Out, inv.flags.Bool("follow"))
		}),
	}
}
