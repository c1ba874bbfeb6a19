package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/fixture/publish"
)

func publishCommand() *cli.Command {
	return &cli.Command{
		Name:      "publish",
		Usage:     "push the project's own images to a real registry",
		ArgsUsage: "[NAME...]",
		Description: "With no NAME, these are the images that kreg.yaml builds; a copy of another project's image goes only when named.\n" +
			"Digests and referrers are kept, and nothing is pushed unless every image passes the checks.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "to", Usage: "put `PREFIX` in place of each name's host", DefaultText: "kreg.yaml's publishTo, or the images' own names"},
			&cli.BoolFlag{Name: "overwrite", Usage: "move a tag that exists with another digest"},
			&cli.BoolFlag{Name: "dry-run", Usage: "print the plan, and push nothing"},
			&cli.BoolFlag{Name: "locked", Usage: "copy the images of kreg.lock to a parent cache instead"},
			platformFlag("all; only with --locked"),
			outputFlag(),
		},
		Action: action(atLeast(0), runPublish),
	}
}

func runPublish(ctx context.Context, inv *invocation) error {
	if inv.flags.Bool("locked") {
		return runPublishLocked(ctx, inv)
	}
	if inv.flags.IsSet("platform") {
		return usageErrorf("--platform goes with --locked; leaving a platform out of your own image would change its digest")
	}
	p, err := inv.project()
	if err != nil {
		return err
	}
	prefix, err := inv.publishPrefix("to")
	if err != nil {
		return err
	}
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	upstreams, err := inv.upstreams(ctx, c)
	if err != nil {
		return err
	}
	publisher := publish.Publisher{
		Client: c, Project: p, Upstreams: upstreams, Log: inv.log,
		To: prefix, Overwrite: inv.flags.Bool("overwrite"), DryRun: inv.flags.Bool("dry-run"),
	}
	results, err := publisher.Publish(ctx, inv.args)
	if results == nil {
		return err
	}
	return errors.Join(err, printResult(inv, results, func(w io.Writer) {
		for _, result := range results {
			if publisher.DryRun {
				fmt.Fprintf(w, "%s\t%s\t-> ", result.Action, result.Source)
			}
			fmt.Fprintf(w, "%s@%s\n", result.Name, result.Digest)
		}
	}))
}

// publishPrefix returns the prefix in a flag, or else in kreg.yaml, or else "".
func (inv *invocation) publishPrefix(flag string) (string, error) {
	p, err := inv.project()
	if err != nil {
		return "", err
	}
	c, err := inv.client()
	if err != nil {
		return "", err
	}
	if inv.flags.IsSet(flag) {
		prefix := inv.flags.String(flag)
		if err := publish.CheckPrefix(c.Home(), prefix); err != nil {
			return "", usageErrorf("--%s: %w", flag, err)
		}
		return prefix, nil
	}
	if p.PublishTo != "" {
		if err := publish.CheckPrefix(c.Home(), p.PublishTo); err != nil {
			return "", fmt.Errorf("publishTo in kreg.yaml: %w", err)
		}
	}
	return p.PublishTo, p.PublishToErr
}
