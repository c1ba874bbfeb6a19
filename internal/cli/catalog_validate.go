package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"
)

func catalogValidateCommand() *cli.Command {
	return &cli.Command{
		Name:        "validate",
		Usage:       "apply opm's rules to a catalog, and list every problem",
		ArgsUsage:   "SOURCE...",
		Description: catalogSourceHelp,
		Flags:       []cli.Flag{outputFlag()},
		Action:      action(atLeast(1), runCatalogValidate),
	}
}

func runCatalogValidate(ctx context.Context, inv *invocation) error {
	verdict, err := inv.ws.ValidateCatalog(ctx, inv.args)
	if err != nil {
		return err
	}
	err = printResult(inv, verdict, func(w io.Writer) {
		if !verdict.Valid {
			fmt.Fprintln(w, verdict.Problems.Error())
			return
		}
		fmt.Fprintf(w, "the catalog is valid (packages: %d, channels: %d, bundles: %d)\n",
			verdict.Packages, verdict.Channels, verdict.Bundles)
	})
	if err != nil {
		return err
	}
	if !verdict.Valid {
		return errors.New("the catalog is not valid")
	}
	return nil
}
