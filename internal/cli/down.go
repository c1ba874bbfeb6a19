package cli

import (
	"context"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/cluster"
)

func downCommand() *cli.Command {
	return &cli.Command{
		Name:   "down",
		Usage:  "stop the registry, keeping its images",
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "purge", Usage: "also delete its images and settings"}},
		Action: action(exactly(0), runDown),
	}
}

func runDown(ctx context.Context, inv *invocation) error {
	d, err := inv.ownDaemon()
	if err != nil {
		return err
	}
	purge := inv.flags.Bool("purge")
	found, err := d.Down(ctx, purge)
	switch {
	case err != nil:
		return err
	case purge:
		inv.log.Infof("The registry at %s is down, and its own storage is deleted", d.Home.Host())
	case found:
		inv.log.Infof("The registry at %s is down; its images stay for the next `kreg up`", d.Home.Host())
	default:
		inv.log.Infof("The registry at %s was not running", d.Home.Host())
	}
	if clusters, _ := inv.clusters(ctx, d.Client()).Attached(ctx); len(clusters) > 0 {
		inv.log.Infof("Note: these clusters still pull through it: %s", strings.Join(cluster.Names(clusters), ", "))
	}
	return nil
}
