package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/fixture/build"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

func buildCommand() *cli.Command {
	return &cli.Command{
		Name:      "build",
		Usage:     "build the images of kreg.yaml whose inputs changed",
		ArgsUsage: "[NAME...]",
		Description: "NAME may leave off the tag, or be just the last part of the repository. What it depends on is built too.\n" +
			"An image that was published with the same inputs is fetched instead.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "dry-run", Usage: "say what would change, and store nothing under the images' names"},
			&cli.BoolFlag{Name: "force", Usage: "build even if the inputs are unchanged"},
			&cli.StringFlag{Name: "from", Usage: "look for published images under `PREFIX`", DefaultText: "kreg.yaml's publishTo, or their own names"},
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
	builder, err := inv.builder(ctx)
	if err != nil {
		return err
	}
	results, buildErr := builder.Build(ctx, inv.args)
	if results == nil {
		return buildErr
	}
	report := buildReport{Images: results}
	var moved []imageref.Ref
	for _, result := range results {
		report.Changed = report.Changed || result.Action == build.Build
		moved = append(moved, result.Moved...)
	}
	return errors.Join(buildErr, inv.forgetTags(ctx, builder.Client, moved...), printResult(inv, report, func(w io.Writer) {
		for _, result := range results {
			if builder.DryRun {
				fmt.Fprintf(w, "%s\t%s\n", result.Action, result.Name)
			} else {
				fmt.Fprintf(w, "%s@%s\n", result.Name, result.Digest)
			}
		}
	}))
}

func (inv *invocation) builder(ctx context.Context) (*build.Builder, error) {
	p, err := inv.project()
	if err != nil {
		return nil, err
	}
	prefix, err := inv.publishPrefix("from")
	if err != nil {
		return nil, err
	}
	// A mistyped name should not start the registry.
	c, err := inv.client()
	if err == nil {
		_, err = p.Select(c.Home(), inv.args)
	}
	if err != nil {
		return nil, err
	}
	retagger, err := inv.retagger(ctx)
	if err != nil {
		return nil, err
	}
	return &build.Builder{
		Client: retagger.Client, Project: p, Loader: inv.loader(retagger.Client), Retagger: retagger,
		Upstreams: retagger.Upstreams, PublishedTo: prefix, Log: inv.log,
		Force: inv.flags.Bool("force"), DryRun: inv.flags.Bool("dry-run"),
	}, nil
}
