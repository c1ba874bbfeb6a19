package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/workspace"
)

func pullCommand() *cli.Command {
	return &cli.Command{
		Name:      "pull",
		Usage:     "fetch all of kreg.lock, or named images and addresses, into the cache",
		ArgsUsage: "[NAME|URL...]",
		Description: "Takes whole images, files, charts and git refs, with your logins, even while the registry is\n" +
			"offline. A pin that is stored needs no network. What it fetches counts as pulled for `kreg lock`.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{
				Name: "manifests", TakesFile: true,
				Usage: "pull what the Kubernetes objects in `PATH` use: a file, a directory or -",
			},
			platformFlag("the engine's"),
			outputFlag(),
		},
		Action: action(atLeast(0), runPull),
	}
}

func runPull(ctx context.Context, inv *invocation) error {
	options := workspace.PullOptions{Names: inv.args, Manifests: inv.flags.StringSlice("manifests")}
	if inv.flags.IsSet("platform") {
		platforms, err := parsePlatforms(inv.flags)
		if err != nil {
			return err
		}
		options.Platforms = &platforms
	}
	results, pullErr := inv.ws.Pull(ctx, options)
	if results == nil {
		return pullErr
	}
	printErr := printResult(inv, results, func(w io.Writer) {
		for _, result := range results {
			if result.Item != nil {
				fmt.Fprintln(w, result.Item.Key(), lockfile.Content(*result.Item))
				continue
			}
			fmt.Fprintf(w, "%s@%s\n", result.Name, result.Digest)
		}
	})
	return errors.Join(pullErr, printErr)
}
