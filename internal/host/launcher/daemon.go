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
	if location, err := engine.Locate(); err == nil && location.RemoteHost() != "" && !d.process().running() {
		if c, err := client.New(net.JoinHostPort(location.RemoteHost(), strconv.Itoa(d.Home.Port))); err == nil {
			return c
		}
	}
	return client.Local(d.Home.Port)
}

// Inspect reports what runs the registry now.
func (d *Daemon) Inspect(ctx context.Context) (Info, error) {
	saved, err := d.load()
	if err != nil {
		return Info{}, err
	}
	if p := d.process(); p.running() {
		return p.info(saved), nil
	}
	if e, err := engine.Connect(ctx); err == nil {
		defer e.Close()
		if found, err := d.container(e).find(ctx); err == nil && found != nil && found.running {
			return d.container(e).info(found.spec), nil
		}
	}
	if d.answers(ctx) {
		return Info{Runtime: External}, nil
	}
	return Info{}, nil
}

// Down stops the registry and reports whether it was there. With purge it also
// deletes the images and settings, unless they are in a folder of the user's.
func (d *Daemon) Down(ctx context.Context, purge bool) (found bool, err error) {
	unlock, err := d.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	saved, err := d.load()
	if err != nil {
		return false, err
	}
	found = d.process().running()
	if err := d.process().stop(ctx); err != nil {
		return found, err
	}
	switch e, err := engine.Connect(ctx); {
	case err == nil:
		defer e.Close()
		removed, err := d.container(e).remove(ctx, purge)
		if found = found || removed; err != nil {
			return found, err
		}
	case saved.Last == Container:
		return found, fmt.Errorf("the registry is a container, but %w", err)
	}
	if d.answers(ctx) {
		return found, fmt.Errorf("the kreg at %s was not started by `kreg up`: stop it where it was started", d.Home.Host())
	}
	if !purge {
		return found, nil
	}
	if saved.DataDir != "" {
		d.Log.Warnf("%s is your own folder, so it was kept: delete it to free its images", saved.DataDir)
	}
	return found, d.purgeState()
}

// Logs writes the registry's log to w. With follow it goes on until ctx ends.
func (d *Daemon) Logs(ctx context.Context, w io.Writer, follow bool) error {
	saved, err := d.load()
	if err != nil {
		return err
	}
	if saved.Last == Process {
		return d.process().logs(ctx, w, follow)
	}
	missing := fmt.Errorf("`kreg up` runs no registry on port %d, so there is no log", d.Home.Port)
	e, err := engine.Connect(ctx)
	if errors.Is(err, engine.ErrNone) {
		return missing
	} else if err != nil {
		return err
	}
	defer e.Close()
	if found, err := d.container(e).find(ctx); err != nil {
		return err
	} else if found == nil {
		return missing
	}
	return d.container(e).logs(ctx, w, follow)
}

func (d *Daemon) lock(ctx context.Context) (unlock func(), err error) {
	return d.State.Lock(ctx, "port-"+strconv.Itoa(d.Home.Port))
}
