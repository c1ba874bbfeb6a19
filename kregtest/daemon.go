package kregtest

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/kreg-dev/kreg/internal/access"
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/daemon"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/lockfile"
	"github.com/kreg-dev/kreg/internal/nodeimage"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/pull"
	"github.com/kreg-dev/kreg/internal/statedir"
	"github.com/kreg-dev/kreg/internal/upstream"
)

func (c *Cluster) startRegistry(ctx context.Context, m *cluster.Manager, options ClusterOptions) (*client.Client, error) {
	if options.Port != 0 {
		return sharedRegistry(ctx, m, options)
	}
	settings, err := access.Settings(ctx, api.Settings{}, &project.Project{}, options.Upstreams, m.Log)
	if err == nil {
		err = daemon.CheckReachable(settings, daemon.Container)
	}
	if err != nil {
		return nil, err
	}
	d := &daemon.Daemon{State: m.State, Log: m.Log}
	if d.Home.Port, err = freePort(); err != nil {
		return nil, err
	}
	if _, err := d.Up(ctx, daemon.Options{Runtime: daemon.Container}); err != nil {
		return nil, err
	}
	c.cleanups = append(c.cleanups, func() error {
		_, err := d.Down(context.WithoutCancel(ctx), true)
		return err
	})
	return d.Client(), d.Client().SetSettings(ctx, settings)
}

// sharedRegistry leaves a running registry as it is, whichever kreg it runs.
func sharedRegistry(ctx context.Context, m *cluster.Manager, options ClusterOptions) (*client.Client, error) {
	if len(options.Upstreams) > 0 {
		return nil, errors.New("the registry on a given Port is not the test's to change: set its upstreams with `kreg up`")
	}
	state, err := statedir.Default()
	if err != nil {
		return nil, err
	}
	d := &daemon.Daemon{Home: imageref.Home{Port: options.Port}, State: state, Log: m.Log}
	if daemon.Ping(ctx, d.Client()) != nil {
		_, err = d.Up(ctx, daemon.Options{ForCluster: true})
	}
	return d.Client(), err
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, fmt.Errorf("finding a free port: %w", err)
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// nodeImage gets a node image into the engine through the registry, at the
// digest that the registry has it pinned to.
func nodeImage(ctx context.Context, m *cluster.Manager, cluster, image string) (string, error) {
	settings, err := m.Registry.Settings(ctx)
	if err != nil {
		return "", err
	}
	pins, err := m.Registry.Pins(ctx)
	if err != nil {
		return "", err
	}
	puller := &pull.Puller{Kreg: m.Registry, Settings: settings, Lock: &lockfile.File{}, Platforms: pull.Platforms{m.Engine.Platform}, Log: m.Log}
	for _, pin := range pins.Images {
		if ref, err := (imageref.Home{}).ParseUntagged(pin.Name); err == nil {
			puller.Lock.Set(ref.WithDigest(pin.Digest))
		}
	}
	if !settings.Offline {
		logins := access.Logins{Project: &project.Project{}, Log: m.Log}
		if puller.Upstreams, err = upstream.New(access.Options(settings, logins, m.Registry.Home().ContainerName())); err != nil {
			return "", err
		}
		defer puller.Upstreams.Close()
	}
	return nodeimage.Provider{Engine: m.Engine, Puller: puller, Cluster: cluster, Log: m.Log}.Ensure(ctx, image)
}
