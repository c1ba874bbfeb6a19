package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/base/version"
)

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:   "version",
		Usage:  "print the version of this kreg",
		Flags:  []cli.Flag{outputFlag()},
		Action: action(exactly(0), runVersion),
	}
}

func runVersion(_ context.Context, inv *invocation) error {
	info := version.Get()
	return printResult(inv, info, func(w io.Writer) {
		fmt.Fprintln(w, "kreg", info.Version, info.Go, info.Platform)
	})
}
