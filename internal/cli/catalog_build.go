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
		Description: catalogSourceHelp + "\n\nBundles that are in no public registry are stored beside the catalog, as PACKAGE-bundle:vVERSION. " +
			"It prints their names and then the catalog's.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "tag", Aliases: []string{"t"}, Usage: "store the catalog as `NAME`"},
			&cli.StringFlag{Name: "opm-image", Usage: "build on the opm image `REF`, so that the catalog serves itself, as OLM before 0.33 needs"},
			outputFlag(),
		},
		Action: action(atLeast(1), runCatalogBuild),
	}
}

type builtCatalog struct {
	storedName
	Bundles []storedName `json:"bundles"`
}

type storedName struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

func runCatalogBuild(ctx context.Context, inv *invocation) error {
	if err := inv.require("tag"); err != nil {
		return err
	}
	builder, err := inv.catalogs()
	if err != nil {
		return err
	}
	home := builder.Client.Home()
	tags, err := home.Served(inv.flags.String("tag"))
	if err != nil {
		return usageErrorf("--tag: %w", err)
	}
	if builder.Client, err = inv.registry(ctx); err != nil {
		return err
	}
	result, err := builder.Build(ctx, tags[0], catalogbuild.Input{Sources: inv.args, OPMImage: inv.flags.String("opm-image")}, tags[1:]...)
	if err != nil {
		return err
	}
	built := builtCatalog{storedName{home.Format(tags[0]), result.Catalog.Digest}, []storedName{}}
	for _, ref := range result.Bundles {
		tags = append(tags, ref.WithDigest(""))
		built.Bundles = append(built.Bundles, storedName{home.Format(ref.WithDigest("")), ref.Digest})
	}
	if err := inv.forgetTags(ctx, builder.Client, tags...); err != nil {
		return err
	}
	return printResult(inv, built, func(w io.Writer) {
		for _, image := range append(built.Bundles, built.storedName) {
			fmt.Fprintf(w, "%s@%s\n", image.Name, image.Digest)
		}
	})
}
