package kregtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/workspace"
)

// openWorkspace returns the project that the test is in, on the registry of
// options.Port. With no port it is an empty project in dir, with a registry of its own.
func (c *Cluster) openWorkspace(ctx context.Context, dir string, options ClusterOptions) (*workspace.Workspace, error) {
	log := newLogger(options.Log)
	if options.Port != 0 {
		if len(options.Upstreams) > 0 {
			return nil, errors.New("the registry on a given Port is not the test's to change: set its upstreams with `kreg up`")
		}
		ws := workspace.Open(workspace.Options{Port: options.Port, Guest: true, Log: log})
		c.onClose(ctx, ws.Close)
		return ws, nil
	}

	port, err := freePort()
	if err != nil {
		return nil, err
	}
	ws := workspace.Open(workspace.Options{Dir: dir, Port: port, State: statedir.Dir(dir), Guest: true, Log: log})
	c.onClose(ctx, ws.Close)
	// Up can fail after the container has started.
	c.onClose(ctx, func(ctx context.Context) error {
		_, err := ws.Down(ctx, true)
		return err
	})
	if _, err := ws.Up(ctx, workspace.UpOptions{Runtime: launcher.Container, Upstreams: options.Upstreams}); err != nil {
		return nil, err
	}
	return ws, nil
}

func newLogger(out io.Writer) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(cmp.Or(out, io.Discard))
	return log
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, fmt.Errorf("finding a free port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
