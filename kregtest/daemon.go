package kregtest

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project"
)

func (c *Cluster) startRegistry(ctx context.Context, m *cluster.Manager, options ClusterOptions) (*client.Client, error) {
	if options.Port != 0 {
		return sharedRegistry(ctx, m, options)
	}
	settings, err := egress.Settings(ctx, api.Settings{}, &project.Project{}, options.Upstreams, m.Log)
	if err == nil {
		err = launcher.CheckReachable(settings, launcher.Container)
	}
	if err != nil {
		return nil, err
	}
	d := &launcher.Daemon{State: m.State, Log: m.Log}
	if d.Home.Port, err = freePort(); err != nil {
		return nil, err
	}
	if _, err := d.Up(ctx, launcher.Options{Runtime: launcher.Container}); err != nil {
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
	d := &launcher.Daemon{Home: imageref.Home{Port: options.Port}, State: state, Log: m.Log}
	if launcher.Ping(ctx, d.Client()) != nil {
		_, err = d.Up(ctx, launcher.Options{ForCluster: true})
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
