package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/fixture/load"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

func loadCommand() *cli.Command {
	return &cli.Command{
		Name:      "load",
		Usage:     "put an image from the engine, an archive or an OCI directory in the registry",
		ArgsUsage: "SOURCE...",
		Description: "SOURCE is an image in Docker or podman, a saved archive (- for standard input), " +
			"or an OCI directory.\n" +
			"Pods name the image as they would after kind load, with any pull policy but Never.\n" +
			"It warns of pods in the project's clusters that still run an older image of that name.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{
				Name: "tag", Aliases: []string{"t"},
				Usage: "store the one image as `NAME` instead of under its own names",
			},
			&cli.BoolFlag{Name: "restart", Usage: "roll the workloads that run an older image of that name, and wait for them"},
			&cli.DurationFlag{Name: "timeout", Value: 3 * time.Minute, Usage: "give --restart up to `DURATION`"},
			outputFlag(),
			// These two are kind load's, and only bring advice.
			&cli.StringFlag{Name: "name", Hidden: true},
			&cli.StringFlag{Name: "nodes", Hidden: true},
		},
		Action: action(atLeast(1), runLoad),
	}
}

func runLoad(ctx context.Context, inv *invocation) error {
	tags := inv.flags.StringSlice("tag")
	if err := checkLoadUsage(inv, tags); err != nil {
		return err
	}
	results, loadErr := inv.ws.Load(ctx, inv.args, tags)
	if results == nil {
		return loadErr
	}
	printErr := printResult(inv, results, func(w io.Writer) {
		for _, result := range results {
			fmt.Fprintf(w, "%s@%s\n", result.Name, result.Digest)
		}
	})
	podsErr := handleStalePods(ctx, inv, results)
	return errors.Join(loadErr, printErr, podsErr)
}

func handleStalePods(ctx context.Context, inv *invocation, loaded []load.Result) error {
	switch {
	case len(loaded) == 0:
		return nil
	case inv.flags.Bool("restart"):
		return inv.ws.RestartStalePods(ctx, loaded, inv.flags.Duration("timeout"))
	}
	return inv.ws.WarnOfStalePods(ctx, loaded)
}

func checkLoadUsage(inv *invocation, tags []string) error {
	hasKindFlag := inv.flags.IsSet("name") || inv.flags.IsSet("nodes")
	hasKindSubcommand := len(inv.args) > 1 && slices.Contains([]string{"docker-image", "image-archive"}, inv.args[0])
	if hasKindFlag || hasKindSubcommand {
		return usageErrorf("unlike kind load, this takes only the image or archive, "+
			"which every attached cluster then finds: kreg load %s", inv.args[len(inv.args)-1])
	}
	if inv.flags.IsSet("timeout") && !inv.flags.Bool("restart") {
		return usageErrorf("--timeout limits the wait of --restart, so it needs that flag")
	}
	if inv.flags.Duration("timeout") <= 0 {
		return usageErrorf("--timeout must be more than 0")
	}
	if len(tags) > 0 && len(inv.args) > 1 {
		return usageErrorf("--tag names one image, and there are %d sources; load them one at a time", len(inv.args))
	}
	for _, tag := range tags {
		if _, err := (imageref.Home{}).Served(tag); err != nil {
			return usageErrorf("--tag: %w", err)
		}
	}
	if slices.Contains(inv.args, "-") && isTerminal(inv.streams.In) {
		return usageErrorf("standard input is a terminal; pipe an archive in, as in `docker save NAME | kreg load -`")
	}
	return nil
}
