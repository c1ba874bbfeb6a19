package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/engine"
)

func clusterConfigCommand() *cli.Command {
	return &cli.Command{
		Name:  "config",
		Usage: "print a kind config whose nodes pull through the registry",
		Description: "For running kind yourself: kreg cluster config | kind create cluster --config -\n" +
			"The config mounts a folder of hosts.toml files that kreg keeps on this machine.",
		Flags: append(kindConfigFlags(), nodeAddressFlag(),
			&cli.BoolFlag{Name: "no-mount", Usage: "leave that folder out, for a config to commit; then attach the cluster"}),
		Action: action(exactly(0), runClusterConfig),
	}
}

func runClusterConfig(ctx context.Context, inv *invocation) error {
	config, err := inv.kindConfig()
	if err != nil {
		return err
	}
	m, endpoint, err := inv.plannedEndpoint(ctx)
	if err != nil {
		return err
	}
	switch location, _ := engine.Locate(); {
	case inv.flags.Bool("no-mount"):
		err = errors.New("--no-mount was given")
	case location.RemoteHost() != "":
		err = errors.New("a remote engine cannot mount this machine's files")
	default:
		err = m.Mount(ctx, config, endpoint)
	}
	if err != nil {
		if len(config.Legacy().Mirrors)+len(config.Legacy().TLS) > 0 {
			return fmt.Errorf("the config's registry.mirrors would be lost, since %w: use `kreg cluster create --config`", err)
		}
		inv.log.Warnf("run `kreg cluster attach` after kind: this config cannot wire the nodes by itself, since %v", err)
	}
	text, err := config.YAML()
	if err == nil {
		_, err = inv.streams.Out.Write(text)
	}
	return err
}

// plannedEndpoint returns where nodes will find the registry. For one that
// `kreg up` runs, that is known without a registry or an engine.
func (inv *invocation) plannedEndpoint(ctx context.Context) (*cluster.Manager, string, error) {
	c, err := inv.client()
	if err != nil {
		return nil, "", err
	}
	m := inv.clusters(ctx, c)
	if m.NodeAddress != "" || (inv.external() && m.Engine != nil) {
		endpoint, err := m.Endpoint(ctx)
		return m, endpoint, err
	}
	return m, cmp.Or(inv.flags.String("registry"), fmt.Sprintf("%s:%d", c.Home().ContainerName(), c.Home().Port)), nil
}
