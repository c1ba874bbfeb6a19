package doctor

import (
	"context"
	"errors"
	"fmt"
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
	const remedy = "start Docker or podman, and check it with `docker version`"
	if errors.Is(d.EngineErr, engine.ErrNone) && d.runs(ctx) {
		return warning("%v, so there can be no clusters", d.EngineErr).remedy(remedy)
	}
	return failed("%v", d.EngineErr).remedy(remedy)
}

// runs reports whether a registry answers, or at least has a background process.
func (d *Doctor) runs(ctx context.Context) bool {
	return launcher.Ping(ctx, d.Clusters.Registry) == nil || d.hasProcess()
}

func (d *Doctor) hasProcess() bool { return d.Daemon != nil && d.Daemon.HasProcess() }

// engineCommand returns a command line of the engine's own program.
func (d *Doctor) engineCommand(format string, args ...any) string {
	return d.Clusters.Engine.Program() + " " + fmt.Sprintf(format, args...)
}

// container returns the state of the container that `kreg up` made, or nil. What
// goes wrong in asking is the finding of checkContainer.
func (d *Doctor) container(ctx context.Context) *launcher.ContainerState {
	if d.Daemon == nil || d.Clusters.Engine == nil {
		return nil
	}
	state, _ := d.Daemon.ContainerState(ctx, d.Clusters.Engine)
	return state
}

// fixedByUp returns f with the remedy for all that `kreg up` sets up.
func (d *Doctor) fixedByUp(f Finding) Finding { return f.remedy("kreg up").fixedBy(d.up) }

func (d *Doctor) up(ctx context.Context) error {
	_, err := d.Daemon.Up(ctx, launcher.Options{ForCluster: true})
	return err
}

// restart keeps the runtime. Up restarts a registry that runs but does not work.
func (d *Doctor) restart(ctx context.Context) error {
	_, err := d.Daemon.Up(ctx, launcher.Options{})
	return err
}

func (d *Doctor) checkPort(ctx context.Context) Finding {
	if d.Daemon == nil {
		return Finding{}
	}
	address := d.Clusters.Registry.Address()
	if state := d.container(ctx); state != nil && state.Running {
		return ok("%s belongs to the registry's container", address)
	}
	if d.hasProcess() {
		return ok("%s belongs to the registry's background process", address)
	}
	dialer := net.Dialer{Timeout: 3 * time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return ok("%s is free", address)
	}
	conn.Close()
	if err := launcher.Ping(ctx, d.Clusters.Registry); err != nil {
		return failed("another program holds %s: %v", address, err).
			remedy("stop that program, or run `kreg up --port` with a free port")
	}
	return ok("kreg answers at %s", address)
}

func (d *Doctor) checkContainer(ctx context.Context) Finding {
	if d.Daemon == nil || d.Clusters.Engine == nil {
		return Finding{}
	}
	name := d.Daemon.Home.ContainerName()
	state, err := d.Daemon.ContainerState(ctx, d.Clusters.Engine)
	switch {
	case err != nil:
		return failed("%v", err).remedy(d.engineCommand("rename %s %[1]s-other && kreg up", name))
	case state == nil && d.runs(ctx):
		return warning("the registry is not a container of `kreg up`, so nodes may not reach it").
			remedy("kreg up --runtime container")
	case state == nil:
		return d.fixedByUp(failed("there is no container %s", name))
	case state.Paused:
		return d.fixedByUp(failed("the container %s is paused", name))
	case !state.Running:
		return d.fixedByUp(failed("the container %s is not running; `kreg logs` may say why", name))
	}
	return ok("%s is running", name)
}

func (d *Doctor) checkNetwork(ctx context.Context) Finding {
	if d.container(ctx) == nil {
		return Finding{}
	}
	name := d.Daemon.Home.ContainerName()
	network := d.Clusters.Engine.KindNetwork()
	details, err := d.Clusters.Engine.ContainerInspect(ctx, name)
	if err != nil {
		return d.fixedByUp(failed("%v", err))
	}
	endpoint := details.NetworkSettings.Networks[network]
	if endpoint == nil {
		return d.fixedByUp(failed("the container %s is not on the %s network", name, network))
	}
	return ok("%s is on the %s network at %s", name, network, endpoint.IPAddress)
}

func (d *Doctor) checkMTU(ctx context.Context) Finding {
	e := d.Clusters.Engine
	if e == nil {
		return Finding{}
	}
	if err := e.CheckMTU(ctx); err != nil {
		return failed("%v", err).remedy(e.MTURemedy())
	}
	return ok("the %s network's is no larger than the default bridge's", e.KindNetwork())
}

func (d *Doctor) checkRegistry(ctx context.Context) Finding {
	c := d.Clusters.Registry
	if err := launcher.Ping(ctx, c); err != nil {
		if d.Daemon == nil {
			return failed("%v", err).remedy("start the kreg that --registry names")
		}
		return failed("%v", err).remedy("kreg up").fixedBy(d.restart)
	}
	status, err := c.Status(ctx)
	if err != nil {
		return registryFailed(err)
	}
	if status.Offline {
		return ok("kreg %s answers at %s, and is offline", status.Version, c.Address())
	}
	return ok("kreg %s answers at %s", status.Version, c.Address())
}

// checkProxy names variables and never shows them, since they may hold a password.
func (d *Doctor) checkProxy(ctx context.Context) Finding {
	state := d.container(ctx)
	if state == nil {
		return Finding{}
	}
	want, unreachable := launcher.ProxyVariables(d.Clusters.Engine)
	var lacking []string
	for _, variable := range want {
		if !slices.Contains(state.Proxy, variable) {
			name, _, _ := strings.Cut(variable, "=")
			lacking = append(lacking, name)
		}
	}
	switch {
	case len(lacking) > 0:
		return d.fixedByUp(failed("the registry's container lacks this shell's %s", strings.Join(lacking, ", ")))
	case len(unreachable) > 0:
		names := strings.Join(unreachable, ", ")
		return warning("%s is on this machine's loopback, which the registry's container cannot reach", names).
			remedy("give the proxy an address that containers can reach, and run `kreg up`")
	case len(state.Proxy) > 0 && len(want) == 0:
		return warning("the registry uses a proxy, and this shell has none").
			remedy("if the proxy is gone, run `kreg down && kreg up`")
	case len(want) > 0:
		return ok("the registry uses this shell's proxy")
	}
	return ok("none is set")
}
