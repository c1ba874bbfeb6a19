package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/operator/bundle"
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

type bundleVerdict struct {
	Valid    bool            `json:"valid"`
	Errors   int             `json:"errors"`
	Warnings int             `json:"warnings"`
	Problems bundle.Problems `json:"problems"`
}

func runBundleValidate(ctx context.Context, inv *invocation) error {
	b, err := inv.sources().Bundle(ctx, inv.args[0])
	problems, unreadable := errors.AsType[bundle.Problems](err)
	if err == nil {
		problems = b.Validate()
	} else if !unreadable {
		return err
	}

	verdict := bundleVerdict{Problems: append(bundle.Problems{}, problems...)}
	for _, p := range problems {
		if p.Severity == bundle.Error {
			verdict.Errors++
		} else {
			verdict.Warnings++
		}
	}
	verdict.Valid = verdict.Errors == 0 && (verdict.Warnings == 0 || !inv.flags.Bool("strict"))
	err = printResult(inv, verdict, func(w io.Writer) {
		for _, p := range problems {
			fmt.Fprintf(w, "%s: %s\n", p.Severity, p)
		}
		if verdict.Valid {
			fmt.Fprintf(w, "%s is valid\n", b.CSV.Name)
		}
	})
	if err == nil && !verdict.Valid {
		err = fmt.Errorf("%s is not valid (errors: %d, warnings: %d)", inv.args[0], verdict.Errors, verdict.Warnings)
	}
	return err
}
