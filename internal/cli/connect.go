package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project"
)

// project returns the project of --project, or the nearest one. When there is
// none, it is an empty one in the working directory.
func (inv *invocation) project() (*project.Project, error) {
	if inv.loaded != nil {
		return inv.loaded, nil
	}
	var err error
	if dir := inv.flags.String("project"); dir != "" {
		inv.loaded, err = project.Load(dir, os.LookupEnv)
	} else {
		inv.loaded, err = project.Find(".", os.LookupEnv)
	}
	return inv.loaded, err
}

// external reports whether something else runs the registry.
func (inv *invocation) external() bool { return inv.flags.String("registry") != "" }

// daemon returns the registry on the port that the flags and kreg.yaml choose.
func (inv *invocation) daemon() (*launcher.Daemon, error) {
	port := inv.flags.Int("port")
	// An empty KREG_HOST_PORT counts as set.
	if !inv.flags.IsSet("port") || (port == 0 && inv.flags.Count("port") == 0) {
		p, err := inv.project()
		if err != nil {
			return nil, err
		}
		port = cmp.Or(p.Port, imageref.DefaultPort)
	}
	if port < 1 || port > 65535 {
		return nil, usageErrorf("--port %d is not between 1 and 65535", port)
	}
	state, err := statedir.Default()
	return &launcher.Daemon{Home: imageref.Home{Port: port}, State: state, Log: inv.log}, err
}

// client returns a client of the registry that the flags and kreg.yaml choose,
// whether or not it runs.
func (inv *invocation) client() (*client.Client, error) {
	if inv.external() {
		c, err := client.New(inv.flags.String("registry"))
		if err != nil {
			return nil, usageErrorf("--registry: %w", err)
		}
		return c, nil
	}
	d, err := inv.daemon()
	if err != nil {
		return nil, err
	}
	return d.Client(), nil
}

// registry is like client, but starts the registry if it is down.
func (inv *invocation) registry(ctx context.Context) (*client.Client, error) {
	c, err := inv.client()
	if err != nil {
		return nil, err
	}
	if inv.external() {
		if _, err := c.Status(ctx); err != nil {
			return nil, fmt.Errorf("%w\nStart it, or leave out --registry and KREG_REGISTRY to let kreg run its own", err)
		}
		return c, nil
	}
	if launcher.Ping(ctx, c) == nil {
		return c, nil
	}
	inv.log.Infof("Starting the registry at %s", c.Home().Host())
	return inv.start(ctx, launcher.Options{})
}

// start runs the registry for a command other than up. It changes no settings,
// but a registry that has none yet takes those of kreg.yaml.
func (inv *invocation) start(ctx context.Context, options launcher.Options) (*client.Client, error) {
	d, err := inv.daemon()
	if err != nil {
		return nil, err
	}
	info, err := d.Up(ctx, options)
	if err != nil {
		return nil, err
	}
	c := d.Client()
	return c, inv.adoptSettings(ctx, c, info.Runtime)
}

// ownDaemon is like daemon, for commands that only work on what `kreg up` runs.
func (inv *invocation) ownDaemon() (*launcher.Daemon, error) {
	if inv.external() {
		return nil, usageErrorf("something else runs the registry that --registry or KREG_REGISTRY names, so `%s` does not apply to it", inv.flags.Command.HelpName)
	}
	return inv.daemon()
}
