package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/cluster"
)

func clusterAttachCommand() *cli.Command {
	return &cli.Command{
		Name:        "attach",
		Usage:       "wire a cluster that kind has made",
		Description: "It restarts containerd on nodes whose config must change. Running pods go on.",
		Flags:       []cli.Flag{clusterNameFlag(), nodeAddressFlag(), outputFlag()},
		Action:      action(exactly(0), runClusterAttach),
	}
}

func runClusterAttach(ctx context.Context, inv *invocation) error {
	name := cluster.Name(inv.flags.String("name"), "")
	// A mistyped name should not start a registry.
	if e, err := inv.engine(ctx); err == nil {
		if _, err := (&cluster.Manager{Engine: e}).Get(ctx, name); err != nil {
			return err
		}
	}
	m, err := inv.prepareClusters(ctx)
	if err != nil {
		return err
	}
	c, err := m.Attach(ctx, name)
	if err != nil {
		return err
	}
	return inv.printCluster(m, c, false)
}
