// Package launcher owns the life of a registry on this machine: it runs
// `kreg serve` as a container on the kind network or, with no engine, as a
// background process.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Runtime is what runs the registry.
type Runtime string

// The runtimes.
const (
	// Auto is Container where there is an engine, and else Process.
	Auto      Runtime = "auto"
	Container Runtime = "container"
	Process   Runtime = "process"
	// External is a registry that `kreg up` did not start.
	External Runtime = "external"
)

const (
	loopback     = "127.0.0.1"
	pingTimeout  = 5 * time.Second
	startTimeout = 60 * time.Second
	// healthTimeout is how long a registry that already runs gets to answer.
	healthTimeout = 3 * time.Second
	// stopTimeout is how long transfers get to finish.
	stopTimeout = 35 * time.Second
)

// Daemon is the registry on one port, running or not.
type Daemon struct {
	Home  imageref.Home
	State statedir.Dir
	Log   logrus.FieldLogger
}

// Info says how a registry runs.
type Info struct {
	// Runtime is empty when the registry is down.
	Runtime   Runtime `json:"runtime,omitempty"`
	Container string  `json:"container,omitempty"`
	PID       int     `json:"pid,omitempty"`
	Listen    string  `json:"listen,omitempty"`
	// Volume or DataDir is where the images are.
	Volume  string `json:"volume,omitempty"`
	DataDir string `json:"dataDir,omitempty"`
}

// Client returns a client of the registry. The port of a remote engine's
// container is on that engine's machine.
func (d *Daemon) Client() *client.Client {
	local := client.Local(d.Home.Port)
	location, err := engine.Locate()
	if err != nil || location.RemoteHost() == "" || d.process().running() {
		return local
	}
	remote, err := client.New(net.JoinHostPort(location.RemoteHost(), strconv.Itoa(d.Home.Port)))
	if err != nil {
		return local
	}
	return remote
}

// Inspect reports what runs the registry now.
func (d *Daemon) Inspect(ctx context.Context) (Info, error) {
	saved, err := d.loadIfIntact()
	if err != nil {
		return Info{}, err
	}
	if p := d.process(); p.running() {
		return p.info(saved), nil
	}
	if info, running := d.inspectContainer(ctx); running {
		return info, nil
	}
	if d.answers(ctx) {
		return Info{Runtime: External}, nil
	}
	return Info{}, nil
}

// inspectContainer reports false as well when the engine does not say.
func (d *Daemon) inspectContainer(ctx context.Context) (info Info, running bool) {
	e, err := engine.Connect(ctx)
	if err != nil {
		return Info{}, false
	}
	defer e.Close()
	c := d.container(e)
	existing, _ := c.find(ctx)
	if !existing.isRunning() {
		return Info{}, false
	}
	return c.info(existing.spec), true
}

// Logs writes the registry's log to w. With follow it goes on until ctx ends.
func (d *Daemon) Logs(ctx context.Context, w io.Writer, follow bool) error {
	saved, err := d.loadIfIntact()
	if err != nil {
		return err
	}
	if p := d.process(); saved.Last == Process || p.running() {
		return p.logs(ctx, w, follow)
	}
	missing := fmt.Errorf("`kreg up` runs no registry on port %d, so there is no log", d.Home.Port)
	e, err := engine.Connect(ctx)
	if errors.Is(err, engine.ErrNone) && saved.Last != Container {
		return missing
	}
	if err != nil {
		return err
	}
	defer e.Close()
	c := d.container(e)
	existing, err := c.find(ctx)
	if err != nil {
		return err
	}
	if existing == nil {
		return missing
	}
	return c.logs(ctx, w, follow)
}

// lock waits until no other kreg starts or stops this registry.
func (d *Daemon) lock(ctx context.Context) (unlock func(), err error) {
	return d.State.Lock(ctx, "port-"+strconv.Itoa(d.Home.Port))
}
