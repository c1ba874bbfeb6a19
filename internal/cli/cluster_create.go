package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/cluster/nodeimage"
	"github.com/kreg-dev/kreg/internal/host/engine"
)

func clusterCreateCommand() *cli.Command {
	return &cli.Command{
		Name:        "create",
		Usage:       "start the registry and make a kind cluster that pulls through it",
		Description: "The flags mean what they do in `kind create cluster`. A cluster that exists is wired and kept.",
		Flags: slices.Concat([]cli.Flag{clusterNameFlag()}, kindConfigFlags(), []cli.Flag{
			&cli.StringFlag{Name: "image", EnvVars: []string{"KREG_NODE_IMAGE"}, Usage: "the nodes' `IMAGE`", DefaultText: "the config's, or kind's"},
			&cli.StringFlag{Name: "kubeconfig", TakesFile: true, Usage: "write to `FILE` in place of $KUBECONFIG or ~/.kube/config"},
			&cli.DurationFlag{Name: "wait", Usage: "wait up to `DURATION`, such as 2m, for the control plane to be ready"},
			&cli.BoolFlag{Name: "retain", Usage: "keep the nodes when creation fails"},
			nodeAddressFlag(),
			outputFlag(),
		}),
		Action: action(exactly(0), runClusterCreate),
	}
}

func runClusterCreate(ctx context.Context, inv *invocation) error {
	config, err := inv.kindConfig()
	if err != nil {
		return err
	}
	options := cluster.CreateOptions{
		Name:       inv.flags.String("name"),
		Config:     config,
		Image:      inv.flags.String("image"),
		Kubeconfig: inv.flags.String("kubeconfig"),
		Wait:       inv.flags.Duration("wait"),
		Retain:     inv.flags.Bool("retain"),
	}
	if err := options.Validate(); err != nil {
		return usageErrorf("%w", err)
	}
	m, err := inv.prepareClusters(ctx)
	if err != nil {
		return err
	}
	c, created, err := inv.createCluster(ctx, m, options)
	if err != nil {
		return err
	}
	if err := inv.printCluster(m, c, created); err != nil {
		return err
	}
	if host := m.Engine.Location.RemoteHost(); host != "" && created {
		inv.log.Warnf("the engine is on %s, and kind's kubeconfig names the API server by an address on that machine: docs/ci.md shows how to reach it from here", host)
	}
	inv.log.Info("Next: `kreg load IMAGE` puts an image from your engine where its pods find it.")
	return nil
}

// createCluster makes a wired cluster whose node image comes through the registry.
func (inv *invocation) createCluster(ctx context.Context, m *cluster.Manager, options cluster.CreateOptions) (c cluster.Cluster, created bool, err error) {
	options.NodeImage = func(ctx context.Context, cluster, image string) (string, error) {
		return inv.nodeImage(ctx, m.Registry, m.Engine, cluster, image)
	}
	return m.Create(ctx, options)
}

// nodeImage gets a node image into the engine through the registry, and returns
// the name to give to kind.
func (inv *invocation) nodeImage(ctx context.Context, c *client.Client, e *engine.Engine, cluster, image string) (string, error) {
	p, err := inv.project()
	if err != nil {
		return "", err
	}
	provider, err := nodeimage.New(ctx, c, e, p, cluster, inv.log)
	if err != nil {
		return "", err
	}
	provider.Puller.Progress = inv.progress()
	defer provider.Puller.Progress.Close()
	return provider.Ensure(ctx, image)
}
