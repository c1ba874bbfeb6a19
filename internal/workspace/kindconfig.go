package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/kindcfg"
)

// KindConfig returns config as plain kind needs it for a cluster that belongs to
// the project. With mount, the nodes wire themselves from a folder of this
// machine; without, the cluster must be attached.
func (w *Workspace) KindConfig(ctx context.Context, config *kindcfg.Config, mount bool) ([]byte, error) {
	m, endpoint, err := w.plannedEndpoint(ctx)
	if err != nil {
		return nil, err
	}
	notMounted := errors.New("--no-mount was given")
	if mount {
		notMounted = mountHosts(ctx, m, config, endpoint)
	}
	if notMounted == nil {
		return config.YAML()
	}
	if legacy := config.Legacy(); len(legacy.Mirrors)+len(legacy.TLS) > 0 {
		return nil, fmt.Errorf("the config's registry.mirrors would be lost, since %w: use `kreg cluster create --config`",
			notMounted)
	}
	w.log.Warnf("run `kreg cluster attach` after kind: this config cannot wire the nodes by itself, since %v", notMounted)
	return config.YAML()
}

func mountHosts(ctx context.Context, m *cluster.Manager, config *kindcfg.Config, endpoint string) error {
	if location, err := engine.Locate(); err == nil && location.RemoteHost() != "" {
		return errors.New("a remote engine cannot mount this machine's files")
	}
	return m.Mount(ctx, config, endpoint)
}

// HostingConfigMap returns the ConfigMap that tells tools where the daemon is.
func (w *Workspace) HostingConfigMap(ctx context.Context) ([]byte, error) {
	m, endpoint, err := w.plannedEndpoint(ctx)
	if err != nil {
		return nil, err
	}
	return m.Hosting(endpoint).ConfigMap()
}

// plannedEndpoint returns where nodes will find the daemon. For one that `kreg up`
// runs, that is known without the daemon or an engine.
func (w *Workspace) plannedEndpoint(ctx context.Context) (*cluster.Manager, string, error) {
	c, err := w.client()
	if err != nil {
		return nil, "", err
	}
	if launcher.Ping(ctx, c) == nil {
		c, err = w.registry(ctx)
		if err != nil {
			return nil, "", err
		}
	}
	m := w.clusters(ctx, c)
	m.Project = cmp.Or(m.Project, api.NoProject)
	if m.NodeAddress != "" || (w.external() && m.Engine != nil) {
		endpoint, err := m.Endpoint(ctx)
		return m, endpoint, err
	}
	inContainer := fmt.Sprintf("%s:%d", c.Home().ContainerName(), c.Home().Port)
	return m, cmp.Or(w.options.Registry, inContainer), nil
}
