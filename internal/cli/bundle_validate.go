package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"
)

func bundleValidateCommand() *cli.Command {
	return &cli.Command{
		Name:        "validate",
		Usage:       "report all that is wrong with a bundle, by file and field",
		ArgsUsage:   "SOURCE",
		Description: sourceHelp,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "strict", Usage: "fail on warnings too"},
			outputFlag(),
		},
		Action: action(exactly(1), runBundleValidate),
	}
}

func runBundleValidate(ctx context.Context, inv *invocation) error {
	source := inv.args[0]
	verdict, err := inv.ws.ValidateBundle(ctx, source, inv.flags.Bool("strict"))
	if err != nil {
		return err
	}
	err = printResult(inv, verdict, func(w io.Writer) {
		for _, problem := range verdict.Problems {
			fmt.Fprintf(w, "%s: %s\n", problem.Severity, problem)
		}
		if verdict.Valid {
			fmt.Fprintf(w, "%s is valid\n", verdict.CSV)
		}
	})
	if err != nil {
		return err
	}
	if !verdict.Valid {
		return fmt.Errorf("%s is not valid (errors: %d, warnings: %d)", source, verdict.Errors, verdict.Warnings)
	}
	return nil
}
