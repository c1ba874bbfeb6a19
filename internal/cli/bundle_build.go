package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/source"
)

func bundleBuildCommand() *cli.Command {
	return &cli.Command{
		Name:        "build",
		Usage:       "make a bundle image, without Docker, and store it in the registry",
		ArgsUsage:   "SOURCE --tag NAME",
		Description: sourceHelp + "\n\nThe same objects give the same digest on any machine.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "tag", Aliases: []string{"t"}, Usage: "store the image as `NAME`; repeat for several"},
			&cli.BoolFlag{Name: "skip-validation", Usage: "build a bundle that has errors"},
			outputFlag(),
		},
		Action: action(exactly(1), runBundleBuild),
	}
}

type builtBundle struct {
	Name    string `json:"name"`
	Digest  string `json:"digest"`
	Package string `json:"package"`
	CSV     string `json:"csv"`
}

func runBundleBuild(ctx context.Context, inv *invocation) error {
	if err := inv.require("tag"); err != nil {
		return err
	}
	c, err := inv.client()
	if err != nil {
		return err
	}
	var tags, served []imageref.Ref
	for _, name := range inv.flags.StringSlice("tag") {
		refs, err := c.Home().Served(name)
		if err != nil {
			return usageErrorf("--tag: %w", err)
		}
		tags, served = append(tags, refs[0]), append(served, refs...)
	}

	b, err := inv.sources().Bundle(ctx, inv.args[0])
	if err != nil {
		return err
	}
	if err := b.Validate().Err(); err != nil && !inv.flags.Bool("skip-validation") {
		return fmt.Errorf("%w\n--skip-validation builds the bundle as it is", source.Blame(inv.args[0], err))
	}
	img, err := b.Image()
	if err != nil {
		return err
	}
	m, err := image.FromImage(ctx, img)
	if err != nil {
		return err
	}
	if c, err = inv.registry(ctx); err != nil {
		return err
	}
	if err := c.Store(ctx, m, nil, served...); err != nil {
		return err
	}
	if err := inv.forgetTags(ctx, c, served...); err != nil {
		return err
	}

	var built []builtBundle
	for _, tag := range tags {
		built = append(built, builtBundle{Name: c.Home().Format(tag), Digest: m.Digest.String(), Package: b.Package, CSV: b.CSV.Name})
	}
	return printResult(inv, built, func(w io.Writer) {
		for _, img := range built {
			fmt.Fprintf(w, "%s@%s\n", img.Name, img.Digest)
		}
	})
}
