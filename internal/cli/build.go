package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/fixture/build"
	"github.com/kreg-dev/kreg/internal/workspace"
)

func buildCommand() *cli.Command {
	return &cli.Command{
		Name:      "build",
		Usage:     "build the images of kreg.yaml whose inputs changed",
		ArgsUsage: "[NAME...]",
		Description: "NAME may leave off the tag, or be just the last part of the repository. " +
			"What it depends on is built too.\n" +
			"An image that was published with the same inputs is fetched instead.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "dry-run", Usage: "say what would change, and store nothing under the images' names"},
			&cli.BoolFlag{Name: "force", Usage: "build even if the inputs are unchanged"},
			&cli.StringFlag{
				Name:        "from",
				Usage:       "look for published images under `PREFIX`",
				DefaultText: "kreg.yaml's publishTo, or their own names",
			},
			outputFlag(),
		},
		Action: action(atLeast(0), runBuild),
	}
}

// buildReport is the JSON output of build.
type buildReport struct {
	// Changed reports whether an image was built, or would be.
	Changed bool           `json:"changed"`
	Images  []build.Result `json:"images"`
}

func runBuild(ctx context.Context, inv *invocation) error {
	options := workspace.BuildOptions{
		Names:  inv.args,
		From:   givenString(inv.flags, "from"),
		Force:  inv.flags.Bool("force"),
		DryRun: inv.flags.Bool("dry-run"),
	}
	results, buildErr := inv.ws.Build(ctx, options)
	if results == nil {
		return buildErr
	}
	report := buildReport{Changed: build.AnyBuilt(results), Images: results}
	printErr := printResult(inv, report, func(w io.Writer) {
		for _, result := range results {
			if options.DryRun {
				fmt.Fprintf(w, "%s\t%s\n", result.Action, result.Name)
			} else {
				fmt.Fprintf(w, "%s@%s\n", result.Name, result.Digest)
			}
		}
	})
	return errors.Join(buildErr, printErr)
}
