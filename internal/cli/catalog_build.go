package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
)

func catalogBuildCommand() *cli.Command {
	return &cli.Command{
		Name:      "build",
		Usage:     "make a catalog image, without Docker or opm, and store it with its bundles",
		ArgsUsage: "SOURCE... --tag NAME",
		Description: catalogSourceHelp + "\n\n" +
			"Bundles that are in no public registry are stored beside the catalog, as PACKAGE-bundle:vVERSION. " +
			"It prints their names and then the catalog's.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "tag", Aliases: []string{"t"}, Usage: "store the catalog as `NAME`"},
			&cli.StringFlag{
				Name:  "opm-image",
				Usage: "build on the opm image `REF`, so that the catalog serves itself, as OLM before 0.33 needs",
			},
			outputFlag(),
		},
		Action: action(atLeast(1), runCatalogBuild),
	}
}

func runCatalogBuild(ctx context.Context, inv *invocation) error {
	if err := inv.require("tag"); err != nil {
		return err
	}
	input := catalogbuild.Input{Sources: inv.args, OPMImage: inv.flags.String("opm-image")}
	built, err := inv.ws.BuildCatalog(ctx, inv.flags.String("tag"), input)
	if err != nil {
		return err
	}
	return printResult(inv, built, func(w io.Writer) {
		for _, image := range append(built.Bundles, built.StoredImage) {
			fmt.Fprintf(w, "%s@%s\n", image.Name, image.Digest)
		}
	})
}
