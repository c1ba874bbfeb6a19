package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/operator/catalog"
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

type catalogVerdict struct {
	Valid    bool              `json:"valid"`
	Packages int               `json:"packages"`
	Channels int               `json:"channels"`
	Bundles  int               `json:"bundles"`
	Problems []catalog.Problem `json:"problems"`
}

func runCatalogValidate(ctx context.Context, inv *invocation) error {
	content, err := inv.readCatalog(ctx)
	if err != nil {
		return err
	}
	problems := content.Validate()
	verdict := catalogVerdict{problems == nil, len(content.Packages), len(content.Channels), len(content.Bundles), append([]catalog.Problem{}, problems...)}
	err = printResult(inv, verdict, func(w io.Writer) {
		if verdict.Valid {
			fmt.Fprintf(w, "the catalog is valid (packages: %d, channels: %d, bundles: %d)\n", verdict.Packages, verdict.Channels, verdict.Bundles)
		} else {
			fmt.Fprintln(w, problems.Error())
		}
	})
	if err == nil && !verdict.Valid {
		return errors.New("the catalog is not valid")
	}
	return err
}
