package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/workspace"
)

func publishCommand() *cli.Command {
	return &cli.Command{
		Name:      "publish",
		Usage:     "push the project's own images to a real registry",
		ArgsUsage: "[NAME...]",
		Description: "With no NAME, these are the images that kreg.yaml builds; " +
			"a copy of another project's image goes only when named.\n" +
			"Digests and referrers are kept, and nothing is pushed unless every image passes the checks.",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:        "to",
				Usage:       "put `PREFIX` in place of each name's host",
				DefaultText: "kreg.yaml's publishTo, or the images' own names",
			},
			&cli.BoolFlag{Name: "overwrite", Usage: "move a tag that exists with another digest"},
			&cli.BoolFlag{Name: "dry-run", Usage: "print the plan, and push nothing"},
			&cli.BoolFlag{Name: "locked", Usage: "copy the images and files of kreg.lock to a parent cache instead"},
			platformFlag("all; only with --locked"),
			outputFlag(),
		},
		Action: action(atLeast(0), runPublish),
	}
}

func runPublish(ctx context.Context, inv *invocation) error {
	options := workspace.PublishOptions{
		To:        givenString(inv.flags, "to"),
		Overwrite: inv.flags.Bool("overwrite"),
		DryRun:    inv.flags.Bool("dry-run"),
	}
	if inv.flags.Bool("locked") {
		return runPublishLocked(ctx, inv, options)
	}
	if inv.flags.IsSet("platform") {
		return usageErrorf("--platform goes with --locked; leaving a platform out of your own image would change its digest")
	}
	results, publishErr := inv.ws.Publish(ctx, inv.args, options)
	if results == nil {
		return publishErr
	}
	printErr := printResult(inv, results, func(w io.Writer) {
		for _, result := range results {
			if options.DryRun {
				fmt.Fprintf(w, "%s\t%s\t-> ", result.Action, result.Source)
			}
			fmt.Fprintf(w, "%s@%s\n", result.Name, result.Digest)
		}
	})
	return errors.Join(publishErr, printErr)
}

// givenString returns nil for a flag that was left out. An empty one, as from an
// unset variable, must not send images to their own registries instead.
func givenString(flags *cli.Context, name string) *string {
	if !flags.IsSet(name) {
		return nil
	}
	return new(flags.String(name))
}
