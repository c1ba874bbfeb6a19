// Package daemon owns the life of a registry on this machine: it runs
// `kreg serve` as a container on the kind network or, with no engine, as a
// background process.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/engine"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/statedir"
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

func (d *Daemon) answers(ctx context.Context) bool {
	return Ping(ctx, d.Client()) == nil
}

// Ping returns nil when a kreg is at the client's address. It does not wait long
// for a listener that is something else.
func Ping(ctx context.Context, c *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	status, err := c.Status(ctx)
	if err == nil && status.ID == "" {
		return fmt.Errorf("what answers at %s is not kreg", c.Address())
	}
	return err
}

// await returns when the registry answers, or with the error of died.
func await(ctx context.Context, c *client.Client, died func() error) error {
	deadline := time.Now().Add(startTimeout)
	for Ping(ctx, c) != nil {
		if err := errors.Join(ctx.Err(), died()); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the registry runs, but did not answer at %s within %s: check that no firewall is in between", c.Address(), startTimeout)
		}
		time.Sleep(15 * time.Millisecond)
	}
	return nil
}

// checkPort finds a busy port before anything is made for it.
func (d *Daemon) checkPort(listen string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(listen, strconv.Itoa(d.Home.Port)))
	if errors.Is(err, os.ErrPermission) {
		return nil // The engine may bind what the user may not.
	} else if err != nil {
		return d.portError(err)
	}
	return listener.Close()
}

func (d *Daemon) portError(cause error) error {
	return fmt.Errorf("port %d is not free (%w): stop what holds it, or choose another with --port or KREG_HOST_PORT", d.Home.Port, cause)
}
