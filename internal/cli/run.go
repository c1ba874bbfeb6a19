package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/base/interrupt"
	"github.com/kreg-dev/kreg/internal/hermetic/run"
)

// runCommandName is that of the one command whose flags end at its first argument.
const runCommandName = "run"

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      runCommandName,
		Usage:     "run a command, and record or replay what it downloads",
		ArgsUsage: "[--] COMMAND [ARG...]",
		Description: "Sends curl, kubectl, helm, git, go and other clients through kreg, by their proxy and CA\n" +
			"variables. What kreg.lock pins is served at its pin, and `kreg lock` pins the rest. Flags after\n" +
			"COMMAND are its own. The exit code is COMMAND's, or 1 if anything was refused.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "offline", Usage: "serve only what is stored, and fail if anything else is asked for"},
		},
		Action: action(atLeast(1), runRun),
	}
}

func runRun(ctx context.Context, inv *invocation) error {
	command := run.Command{
		Args:   inv.args,
		Stdin:  interrupt.Source(inv.streams.In),
		Stdout: inv.streams.Out,
		Stderr: inv.streams.Err,
	}
	return inv.ws.Run(ctx, command, inv.flags.Bool("offline"))
}
