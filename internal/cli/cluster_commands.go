package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/daemon"
	"github.com/kreg-dev/kreg/kindcfg"
)

// clusterCommands make and wire kind clusters.
func clusterCommands() []*cli.Command {
	return []*cli.Command{{
		Name:  "cluster",
		Usage: "make kind clusters that pull through the registry",
		Subcommands: []*cli.Command{
			clusterCreateCommand(), clusterAttachCommand(), clusterDeleteCommand(), clusterConfigCommand(), clusterConfigMapCommand(),
		},
	}}
}

func clusterNameFlag() cli.Flag {
	return &cli.StringFlag{Name: "name", Aliases: []string{"n"}, Usage: "the cluster's `NAME`", DefaultText: "$KIND_CLUSTER_NAME, or kind"}
}

func nodeAddressFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "node-address", EnvVars: []string{"KREG_NODE_ADDRESS"},
		Usage: "the `HOST:PORT` at which nodes find the registry", DefaultText: "its container's",
	}
}

func kindConfigFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "config", TakesFile: true, Usage: "start from the kind config in `FILE`, or - for standard input"},
		&cli.IntFlag{Name: "workers", Usage: "add `N` worker nodes"},
	}
}

// kindConfig returns the config that kindConfigFlags describe.
func (inv *invocation) kindConfig() (*kindcfg.Config, error) {
	path := inv.flags.String("config")
	var text []byte
	var err error
	switch path {
	case "":
	case "-":
		text, err = io.ReadAll(io.LimitReader(inv.streams.In, kindcfg.MaxSize+1))
	default:
		var file *os.File
		if file, err = os.Open(path); err == nil {
			defer file.Close()
			text, err = io.ReadAll(io.LimitReader(file, kindcfg.MaxSize+1))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	config, err := kindcfg.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the kind config %s: %w", path, err)
	}
	if len(config.Legacy().Mirrors) > 0 {
		inv.log.Info("Note: the config's registry.mirrors became hosts.toml entries, which nodes try after kreg, and not at all while it is offline or has pins. To cache from such a mirror, list it under upstreams: in kreg.yaml.")
	}
	if inv.flags.IsSet("workers") {
		if err := config.SetWorkers(inv.flags.Int("workers")); err != nil {
			return nil, usageErrorf("--workers: %w", err)
		}
	}
	return config, nil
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
			err = inv.adoptSettings(ctx, c, daemon.External)
		}
	} else {
		c, err = inv.start(ctx, daemon.Options{ForCluster: true})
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

// dropStrayPins keeps a cluster that belongs to no project from getting the pins
// of the project that last used the registry.
func (inv *invocation) dropStrayPins(ctx context.Context, m *cluster.Manager) error {
	// A registry that something else started may have been given its pins that way.
	if _, inProject, err := inv.pins(); err != nil || inProject || inv.external() {
		return err
	}
	if err := m.CheckPins(ctx, api.Pins{}); err != nil {
		inv.log.Warnf("this cluster shares pins: %v", err)
		return nil
	}
	return m.ServePins(ctx, api.Pins{})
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
