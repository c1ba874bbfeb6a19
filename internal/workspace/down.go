package workspace

import (
	"context"
	"errors"
	"io"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/launcher"
)

// Stopped is a daemon that is now down.
type Stopped struct {
	// Host is the HOST:PORT that it had.
	Host string
	// Found is whether it had been there.
	Found bool
	// Clusters still pull through it.
	Clusters []string
	// Images are those that kreg had put into the engine. Only Purge looks at them.
	Images []launcher.EngineImage
}

// Down stops the daemon. With deleteData it also deletes the stored images and
// settings, unless they are in a folder of the user's.
func (w *Workspace) Down(ctx context.Context, deleteData bool) (Stopped, error) {
	daemon, err := w.ownLauncher("kreg down")
	if err != nil {
		return Stopped{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.session = nil
	found, err := daemon.Down(ctx, deleteData)
	if err != nil {
		return Stopped{}, err
	}
	attached, err := w.attached(ctx, daemon.Client())
	if err != nil {
		w.log.Warn(err)
	}
	return Stopped{Host: daemon.Home.Host(), Found: found, Clusters: cluster.Names(attached)}, nil
}

// Purge stops the daemon, deletes its data, and removes from the engine the images
// that kreg made and nothing uses.
func (w *Workspace) Purge(ctx context.Context) (Stopped, error) {
	stopped, err := w.Down(ctx, true)
	if err != nil {
		return Stopped{}, err
	}
	e, err := w.engine(ctx)
	if errors.Is(err, engine.ErrNone) {
		return stopped, nil
	}
	if err != nil {
		w.log.Warnf("any images that kreg has put into the engine are still there: %v", err)
		return stopped, nil
	}
	daemon, err := w.launcher()
	if err != nil {
		return Stopped{}, err
	}
	stopped.Images, err = daemon.PurgeImages(ctx, e)
	return stopped, err
}

// Logs writes the daemon's log to out. With follow it goes on until the daemon
// stops or ctx ends.
func (w *Workspace) Logs(ctx context.Context, out io.Writer, follow bool) error {
	daemon, err := w.ownLauncher("kreg logs")
	if err != nil {
		return err
	}
	return daemon.Logs(ctx, out, follow)
}

// ownLauncher is like launcher, for a command that works only on what `kreg up` runs.
func (w *Workspace) ownLauncher(command string) (*launcher.Daemon, error) {
	if w.external() {
		return nil, UsageErrorf(
			"something else runs the registry that --registry or KREG_REGISTRY names, so `%s` does not apply to it", command)
	}
	return w.launcher()
}
