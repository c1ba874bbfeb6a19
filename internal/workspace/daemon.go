package workspace

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// registry returns the daemon, running and with the project's kreg.yaml and
// kreg.lock as they are now. It is for jobs that can do without those files, so a
// fault in them is a warning.
func (w *Workspace) registry(ctx context.Context) (*client.Client, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.session != nil {
		return w.session.client, nil
	}
	c, err := w.start(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.handOver(ctx, c, ifChanged); err != nil {
		if ctx.Err() != nil {
			return nil, err
		}
		w.log.Warnf("the registry keeps the pins and settings that it had: %v", err)
		w.session = &session{client: c}
	}
	return w.session.client, nil
}

// activeRegistry is like registry, for jobs whose result depends on the project's
// pins. The project also becomes the one that `docker pull` gets.
func (w *Workspace) activeRegistry(ctx context.Context) (*client.Client, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.session != nil && w.session.active {
		return w.session.client, nil
	}
	// A fault in the files should not start a daemon.
	if _, err := w.lockFile(); err != nil {
		return nil, err
	}
	c, err := w.start(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.handOver(ctx, c, activate); err != nil {
		return nil, err
	}
	return w.session.client, nil
}

// registryIfRunning is like registry, but returns nil rather than start the daemon.
func (w *Workspace) registryIfRunning(ctx context.Context) (*client.Client, error) {
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	if launcher.Ping(ctx, c) != nil {
		return nil, nil
	}
	return w.registry(ctx)
}

// start returns once the daemon answers.
func (w *Workspace) start(ctx context.Context) (*client.Client, error) {
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	pingErr := launcher.Ping(ctx, c)
	if pingErr == nil {
		return c, nil
	}
	if w.external() {
		return nil, fmt.Errorf("%w\nStart it, or leave out --registry and KREG_REGISTRY to let kreg run its own", pingErr)
	}
	w.log.Infof("Starting the registry at %s", c.Home().Host())
	if _, err := w.launch(ctx, launcher.Options{}); err != nil {
		return nil, err
	}
	// Where the daemon is depends on what runs it.
	return w.client()
}

// launch makes the daemon run as options say, unless something else runs it.
func (w *Workspace) launch(ctx context.Context, options launcher.Options) (launcher.Info, error) {
	if w.external() {
		_, err := w.start(ctx)
		return launcher.Info{Runtime: launcher.External}, err
	}
	daemon, err := w.launcher()
	if err != nil {
		return launcher.Info{}, err
	}
	return daemon.Up(ctx, options)
}

// inspect says what runs the daemon now.
func (w *Workspace) inspect(ctx context.Context) (launcher.Info, error) {
	if w.external() {
		return launcher.Info{Runtime: launcher.External}, nil
	}
	daemon, err := w.launcher()
	if err != nil {
		return launcher.Info{}, err
	}
	return daemon.Inspect(ctx)
}

// external reports whether something else runs the daemon.
func (w *Workspace) external() bool { return w.options.Registry != "" }

// launcher returns what starts and stops the daemon on the workspace's port.
func (w *Workspace) launcher() (*launcher.Daemon, error) {
	port, err := w.port()
	if err != nil {
		return nil, err
	}
	state, err := w.stateDir()
	if err != nil {
		return nil, err
	}
	return &launcher.Daemon{Home: imageref.Home{Port: port}, State: state, Log: w.log}, nil
}

func (w *Workspace) port() (int, error) {
	if port := w.options.Port; port < 0 || port > 65535 {
		return 0, UsageErrorf("--port %d is not between 1 and 65535", port)
	}
	if w.options.Port != 0 {
		return w.options.Port, nil
	}
	p, err := w.project()
	if err != nil {
		return 0, err
	}
	return cmp.Or(p.Port, imageref.DefaultPort), nil
}

// client returns a client of the daemon, whether or not that runs. It hands
// nothing over: jobs take theirs from registry or activeRegistry.
func (w *Workspace) client() (*client.Client, error) {
	c, err := w.bareClient()
	if err != nil {
		return nil, err
	}
	// Whoever needs the project reports what is wrong with it.
	if p, err := w.project(); err == nil && p.Found {
		return w.inProject(c, p.Dir), nil
	}
	return w.inProject(c, ""), nil
}

func (w *Workspace) bareClient() (*client.Client, error) {
	if w.external() {
		c, err := client.New(w.options.Registry)
		if err != nil {
			return nil, UsageErrorf("--registry: %w", err)
		}
		return c, nil
	}
	daemon, err := w.launcher()
	if err != nil {
		return nil, err
	}
	return daemon.Client(), nil
}

// inProject returns a client whose requests name the project in dir. Every tag
// that it writes goes into the journal first.
func (w *Workspace) inProject(c *client.Client, dir string) *client.Client {
	return c.With(client.Session{Project: dir, Run: w.enclosing.ID, BeforeMove: w.noteMove, Warn: w.warnOnce})
}

func (w *Workspace) warnOnce(message string) {
	if _, repeated := w.warned.LoadOrStore(message, true); !repeated {
		w.log.Warn(message)
	}
}

// Home returns the names that mean the daemon, which need not run.
func (w *Workspace) Home() (imageref.Home, error) {
	c, err := w.bareClient()
	if err != nil {
		return imageref.Home{}, err
	}
	return c.Home(), nil
}
