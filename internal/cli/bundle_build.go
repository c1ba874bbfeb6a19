package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/bundles"
)

func bundleBuildCommand() *cli.Command {
	return &cli.Command{
		Name:        "build",
		Usage:       "make a bundle image, without Docker, and store it in the registry",
		ArgsUsage:   "SOURCE --tag NAME",
		Description: sourceHelp + "\n\nThe same objects give the same digest on any machine.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{
				Name:    "tag",
				Aliases: []string{"t"},
				Usage:   "store the image as `NAME`; repeat for several",
			},
			&cli.BoolFlag{Name: "skip-validation", Usage: "build a bundle that has errors"},
			outputFlag(),
		},
		Action: action(exactly(1), runBundleBuild),
	}
}

func runBundleBuild(ctx context.Context, inv *invocation) error {
	if err := inv.require("tag"); err != nil {
		return err
	}
	built, err := inv.ws.BuildBundle(ctx, bundles.BuildOptions{
		Source:         inv.args[0],
		Tags:           inv.flags.StringSlice("tag"),
		SkipValidation: inv.flags.Bool("skip-validation"),
	})
	if err != nil {
		return err
	}
	return printResult(inv, built, func(w io.Writer) {
		for _, image := range built {
			fmt.Fprintf(w, "%s@%s\n", image.Name, image.Digest)
		}
	})
}
