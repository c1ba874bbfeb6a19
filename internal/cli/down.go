package cli

import (
	"context"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/workspace"
)

func downCommand() *cli.Command {
	return &cli.Command{
		Name:  "down",
		Usage: "stop the registry, keeping its images",
		Flags: []cli.Flag{&cli.BoolFlag{
			Name:  "purge",
			Usage: "also delete its images and settings, and the unused images that kreg has put into the engine",
		}},
		Action: action(exactly(0), runDown),
	}
}

func runDown(ctx context.Context, inv *invocation) error {
	if inv.flags.Bool("purge") {
		return runPurge(ctx, inv)
	}
	stopped, err := inv.ws.Down(ctx, false)
	if err != nil {
		return err
	}
	if stopped.Found {
		inv.log.Infof("The registry at %s is down; its images stay for the next `kreg up`", stopped.Host)
	} else {
		inv.log.Infof("The registry at %s was not running", stopped.Host)
	}
	noteClustersLeft(inv, stopped)
	return nil
}

func runPurge(ctx context.Context, inv *invocation) error {
	stopped, err := inv.ws.Purge(ctx)
	if err != nil {
		return err
	}
	inv.log.Infof("The registry at %s is down, and its own storage is deleted", stopped.Host)
	for _, image := range stopped.Images {
		size := brief.Size(image.Size)
		if image.KeptBecause == "" {
			inv.log.Infof("Removed %s (%s) from the engine", image.Name, size)
		} else {
			inv.log.Infof("Left %s (%s) in the engine: %s", image.Name, size, image.KeptBecause)
		}
	}
	noteClustersLeft(inv, stopped)
	return nil
}

func noteClustersLeft(inv *invocation, stopped workspace.Stopped) {
	if len(stopped.Clusters) > 0 {
		inv.log.Infof("Note: these clusters still pull through it: %s", strings.Join(stopped.Clusters, ", "))
	}
}
