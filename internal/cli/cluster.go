package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/launcher"
)

func clusterNameFlag() cli.Flag {
	return &cli.StringFlag{Name: "name", Aliases: []string{"n"}, Usage: "the cluster's `NAME`", DefaultText: "$KIND_CLUSTER_NAME, or kind"}
}

func nodeAddressFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "node-address", EnvVars: []string{"KREG_NODE_ADDRESS"},
		Usage: "the `HOST:PORT` at which nodes find the registry", DefaultText: "the one they have, or its container's",
	}
}

// prepareClusters readies the registry for a cluster to be attached: it runs
// where nodes can reach it, and serves this project's pins.
func (inv *invocation) prepareClusters(ctx context.Context) (*cluster.Manager, error) {
	if _, _, err := inv.pins(); err != nil {
		return nil, err
	}
	if _, err := inv.engine(ctx); err != nil {
		return nil, fmt.Errorf("kind needs Docker or podman: %w", err)
	}
	var c *client.Client
	var err error
	if inv.external() {
		if c, err = inv.registry(ctx); err == nil {
			err = inv.adoptSettings(ctx, c, launcher.External)
		}
	} else {
		c, err = inv.start(ctx, launcher.Options{ForCluster: true})
	}
	if err != nil {
		return nil, err
	}
	if err := inv.handPins(ctx, c); err != nil {
		return nil, err
	}
	m := inv.clusters(ctx, c)
	if err := inv.dropStrayPins(ctx, m); err != nil {
		return nil, err
	}
	status, err := c.Status(ctx)
	inv.mentionStandIns(status)
	return m, err
}

// clusterReport is the JSON output of cluster create and attach.
type clusterReport struct {
	Name     string   `json:"name"`
	Context  string   `json:"context"`
	Nodes    []string `json:"nodes"`
	Registry string   `json:"registry"`
	Created  bool     `json:"created"`
}

func (inv *invocation) printCluster(m *cluster.Manager, c cluster.Cluster, created bool) error {
	report := clusterReport{Name: c.Name, Context: c.Context(), Registry: m.Registry.Home().Host(), Created: created}
	for _, node := range c.Nodes {
		report.Nodes = append(report.Nodes, node.Name)
	}
	return printResult(inv, report, func(w io.Writer) {
		fmt.Fprintf(w, "cluster %s pulls through %s (context %s)\n", report.Name, report.Registry, report.Context)
	})
}
