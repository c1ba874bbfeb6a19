package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/bundles"
	"github.com/kreg-dev/kreg/internal/operator/olm"
)

func bundleValidateCommand() *cli.Command {
	return &cli.Command{
		Name:        "validate",
		Usage:       "report all that is wrong with a bundle, by file and field",
		ArgsUsage:   "SOURCE",
		Description: sourceHelp,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "strict", Usage: "fail on warnings too"},
			&cli.StringFlag{Name: "olm", Value: string(olm.V0), Usage: "also report what this `API` of OLM, v0 or v1, refuses"},
			outputFlag(),
		},
		Action: action(exactly(1), runBundleValidate),
	}
}

func runBundleValidate(ctx context.Context, inv *invocation) error {
	source := inv.args[0]
	api, err := olmAPI(inv.flags)
	if err != nil {
		return err
	}
	options := bundles.ValidateOptions{Strict: inv.flags.Bool("strict"), OLMv1: api == olm.V1}
	verdict, err := inv.ws.ValidateBundle(ctx, source, options)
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
