package doctor

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/launcher"
)

func (d *Doctor) checkEngine(ctx context.Context) Finding {
	if e := d.Clusters.Engine; e != nil {
		return ok("version %s at %s, for %s", e.Version, e.Location.Host, e.Platform)
	}
	remedy := "start Docker or podman, and check it with `docker version`"
	if errors.Is(d.EngineErr, engine.ErrNone) && launcher.Ping(ctx, d.Clusters.Registry) == nil {
		return warning("%v, so there can be no clusters", d.EngineErr).remedy(remedy, nil)
	}
	return failed("%v", d.EngineErr).remedy(remedy, nil)
}

// container returns the state of the container that `kreg up` made, or nil.
func (d *Doctor) container(ctx context.Context) (*launcher.ContainerState, error) {
	if d.Daemon == nil || d.Clusters.Engine == nil {
		return nil, nil
	}
	return d.Daemon.ContainerState(ctx, d.Clusters.Engine)
}

func (d *Doctor) up(ctx context.Context) error {
	_, err := d.Daemon.Up(ctx, launcher.Options{ForCluster: true})
	return err
}

func (d *Doctor) checkPort(ctx context.Context) Finding {
	if d.Daemon == nil {
		return Finding{}
	}
	address := d.Clusters.Registry.Address()
	if state, _ := d.container(ctx); state != nil && state.Running {
		return ok("%s belongs to the registry's container", address)
	}
	conn, err := (&net.Dialer{Timeout: 3 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return ok("%s is free", address)
	}
	conn.Close()
	if err := launcher.Ping(ctx, d.Clusters.Registry); err != nil {
		return failed("another program holds %s: %v", address, err).remedy("stop that program, or run `kreg up --port` with a free port", nil)
	}
	return ok("kreg answers at %s", address)
}

func (d *Doctor) checkContainer(ctx context.Context) Finding {
	if d.Daemon == nil || d.Clusters.Engine == nil {
		return Finding{}
	}
	name := d.Daemon.Home.ContainerName()
	switch state, err := d.container(ctx); {
	case err != nil:
		return failed("%v", err).remedy("docker rename "+name+" "+name+"-other && kreg up", nil)
	case state == nil && launcher.Ping(ctx, d.Clusters.Registry) == nil:
		return warning("the registry is not a container of `kreg up`, so nodes may not reach it").remedy("kreg up --runtime container", nil)
	case state == nil:
		return failed("there is no container %s", name).remedy("kreg up", d.up)
	case state.Paused:
		return failed("the container %s is paused", name).remedy("kreg up", d.up)
	case !state.Running:
		return failed("the container %s is not running; `kreg logs` has its last words", name).remedy("kreg up", d.up)
	}
	return ok("%s is running", name)
}

func (d *Doctor) checkNetwork(ctx context.Context) Finding {
	if state, _ := d.container(ctx); state == nil {
		return Finding{}
	}
	e, name := d.Clusters.Engine, d.Daemon.Home.ContainerName()
	details, err := e.ContainerInspect(ctx, name)
	if err != nil {
		return failed("%v", err).remedy("kreg up", d.up)
	}
	endpoint := details.NetworkSettings.Networks[e.KindNetwork()]
	if endpoint == nil {
		return failed("the container %s is not on the %s network", name, e.KindNetwork()).remedy("kreg up", d.up)
	}
	return ok("%s is on the %s network at %s", name, e.KindNetwork(), endpoint.IPAddress)
}

func (d *Doctor) checkMTU(ctx context.Context) Finding {
	e := d.Clusters.Engine
	if e == nil {
		return Finding{}
	}
	if err := e.CheckMTU(ctx); err != nil {
		return failed("%v", err).remedy(e.MTURemedy(), nil)
	}
	return ok("the %s network's is no larger than the default bridge's", e.KindNetwork())
}

func (d *Doctor) checkRegistry(ctx context.Context) Finding {
	c := d.Clusters.Registry
	if err := launcher.Ping(ctx, c); err != nil {
		if d.Daemon == nil {
			return failed("%v", err).remedy("start the kreg that --registry names", nil)
		}
		return failed("%v", err).remedy("kreg down && kreg up", func(ctx context.Context) error {
			if _, err := d.Daemon.Down(ctx, false); err != nil {
				return err
			}
			return d.up(ctx)
		})
	}
	status, err := c.Status(ctx)
	switch {
	case err != nil:
		return failed("%v", err).remedy("kreg logs", nil)
	case status.Offline:
		return ok("kreg %s answers at %s, and is offline", status.Version, c.Address())
	}
	return ok("kreg %s answers at %s", status.Version, c.Address())
}

// checkProxy names variables and never shows them, since they may hold a password.
func (d *Doctor) checkProxy(ctx context.Context) Finding {
	state, _ := d.container(ctx)
	if state == nil {
		return Finding{}
	}
	want, unreachable := launcher.ProxyVariables(d.Clusters.Engine)
	var differing []string
	for _, variable := range want {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(state.Proxy, variable) {
			differing = append(differing, name)
		}
	}
	switch {
	case len(differing) > 0:
		return failed("the registry's container lacks this shell's %s", strings.Join(differing, ", ")).remedy("kreg up", d.up)
	case len(unreachable) > 0:
		return warning("%s is on this machine's loopback, which the registry's container cannot reach", strings.Join(unreachable, ", ")).
			remedy("give the proxy an address that containers can reach, and run `kreg up`", nil)
	case len(state.Proxy) > 0 && len(want) == 0:
		return warning("the registry uses a proxy, and this shell has none").remedy("if the proxy is gone, run `kreg down && kreg up`", nil)
	case len(want) > 0:
		return ok("the registry uses this shell's proxy")
	}
	return ok("none is set")
}
