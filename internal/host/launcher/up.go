package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// Options are choices about how the registry runs. An empty one keeps its last
// value.
type Options struct {
	Runtime Runtime
	DataDir string
	// Listen is the IP address to publish the port on.
	Listen string
	// Reset forgets the last values, apart from where the data is.
	Reset bool
	// Check, if set, can refuse the runtime before anything is started.
	Check func(Runtime) error
	// ForCluster asks for a container this once, as nodes can reach nothing else.
	ForCluster bool
}

// launch is one run of [Daemon.Up].
type launch struct {
	*Daemon
	options Options
	// engine is nil when it cannot be used, and engineErr says why.
	engine    *engine.Engine
	engineErr error
	// existing is the registry's container, or nil.
	existing *ownContainer
	// last is how the registry has run so far, and next how it is to run.
	last, next record
}

// Up returns when the registry runs as options say, and answers. It changes
// nothing that is already right, and on failure leaves what ran before running.
func (d *Daemon) Up(ctx context.Context, options Options) (Info, error) {
	unlock, err := d.lock(ctx)
	if err != nil {
		return Info{}, err
	}
	defer unlock()
	l := &launch{Daemon: d, options: options}
	// The engine is asked even for a process, in case it runs the container.
	l.engine, l.engineErr = engine.Connect(ctx)
	if l.engine != nil {
		defer l.engine.Close()
	}
	if err := l.findContainer(ctx); err != nil {
		return Info{}, err
	}
	if err := l.decide(); err != nil {
		return Info{}, err
	}
	if l.isExternal(ctx) {
		return l.useExternal()
	}
	if options.Check != nil {
		if err := options.Check(l.next.Last); err != nil {
			return Info{}, err
		}
	}
	info, err := l.start(ctx)
	if err != nil {
		return Info{}, err
	}
	if err := l.remember(); err != nil {
		return Info{}, err
	}
	return info, nil
}

func (l *launch) findContainer(ctx context.Context) (err error) {
	if l.engine != nil {
		l.existing, err = l.container(l.engine).find(ctx)
	}
	return err
}

// decide fills in last and next.
func (l *launch) decide() (err error) {
	l.last, err = l.loadLast()
	if err != nil {
		return err
	}
	l.next, err = l.last.with(l.options)
	if err != nil {
		return err
	}
	l.next.Last, err = l.chooseRuntime()
	return err
}

// loadLast gets past a damaged record only where that cannot silently put an empty
// registry in the place of the user's data directory.
func (l *launch) loadLast() (record, error) {
	last, err := l.load()
	if !errors.Is(err, errDamaged) {
		return last, err
	}
	if l.existing != nil {
		l.Log.Warnf("%v, so it is written again from the registry's container", err)
		return record{}, nil
	}
	if l.options.Reset {
		l.Log.Warnf("%v, so it is written again; if it named a --data-dir, give that again", err)
		return record{}, nil
	}
	return record{}, fmt.Errorf("%w: run `kreg up --reset`, with the --data-dir and --listen that you want", err)
}

// with returns the record that options ask for.
func (r record) with(options Options) (record, error) {
	if options.Reset {
		r.Runtime = ""
		r.Listen = ""
	}
	r.Runtime = cmp.Or(options.Runtime, r.Runtime)
	r.Listen = cmp.Or(options.Listen, r.Listen)
	if options.ForCluster && r.Runtime == Process {
		r.Runtime = Auto
	}
	if options.DataDir != "" {
		dir, err := filepath.Abs(options.DataDir)
		if err != nil {
			return record{}, err
		}
		r.DataDir = dir
	}
	return r, nil
}

func (l *launch) chooseRuntime() (Runtime, error) {
	switch {
	case l.next.Runtime == Process:
		return Process, nil
	case l.engineErr == nil:
		return Container, nil
	case errors.Is(l.engineErr, context.Canceled):
		return "", l.engineErr
	case l.expectsEngine():
		return "", fmt.Errorf("%w\nTo run the registry without an engine, use `kreg up --runtime process`", l.engineErr)
	}
	if !l.process().running() {
		l.Log.Infof("Running the registry as a background process, which kind nodes cannot reach: %v", l.engineErr)
	}
	return Process, nil
}

// expectsEngine reports whether an engine that does not answer is merely down:
// the images are in it, or the environment names it.
func (l *launch) expectsEngine() bool {
	if l.next.Runtime == Container || l.last.Last == Container {
		return true
	}
	location, _ := engine.Locate()
	return location.Chosen && l.last.Last != Process
}

// isExternal reports whether a kreg that `kreg up` did not start has the port.
func (l *launch) isExternal(ctx context.Context) bool {
	if l.process().running() || l.existing.isRunning() {
		return false
	}
	l.process().awaitOrphan(ctx, l.last)
	return l.answers(ctx)
}

func (l *launch) useExternal() (Info, error) {
	if l.options.Runtime != "" || l.options.DataDir != "" || l.options.Listen != "" {
		return Info{}, l.portError(errors.New("a kreg that `kreg up` did not start is there"))
	}
	return Info{Runtime: External}, nil
}

func (l *launch) start(ctx context.Context) (Info, error) {
	if l.next.Last == Container {
		return l.startContainer(ctx)
	}
	return l.startProcess(ctx)
}

func (l *launch) startContainer(ctx context.Context) (Info, error) {
	l.followContainer()
	c := l.container(l.engine)
	want, err := c.plan(ctx, l.existing, l.next, l.options.Reset)
	if err != nil {
		return Info{}, err
	}
	p := l.process()
	hadProcess := p.running()
	if hadProcess {
		l.Log.Info("Moving the registry from a background process into a container")
		if err := p.stop(ctx); err != nil {
			return Info{}, err
		}
	}
	if err := c.up(ctx, l.existing, want); err != nil {
		return Info{}, errors.Join(err, l.restoreProcess(ctx, hadProcess))
	}
	return c.info(want.spec), nil
}

// followContainer lets the container outrank the record, since another user may
// have started it.
func (l *launch) followContainer() {
	if l.existing == nil {
		return
	}
	if l.options.DataDir == "" {
		l.next.DataDir = l.existing.spec.DataDir
	}
	if l.options.Listen == "" && !l.options.Reset {
		l.next.Listen = l.existing.spec.Listen
	}
}

func (l *launch) startProcess(ctx context.Context) (Info, error) {
	if listen := l.next.Listen; listen != "" && listen != loopback && !net.ParseIP(listen).IsUnspecified() {
		return Info{}, fmt.Errorf("a background process must also listen on %s, so --listen %s will not do: use 0.0.0.0",
			loopback, listen)
	}
	p := l.process()
	hadProcess := p.running()
	if hadProcess && l.processIsRight(ctx) {
		return p.info(l.next), ctx.Err()
	}
	if l.existing != nil {
		if _, err := l.container(l.engine).remove(ctx); err != nil {
			return Info{}, err
		}
	}
	if err := p.stop(ctx); err != nil {
		return Info{}, err
	}
	if err := p.start(ctx, l.next); err != nil {
		return Info{}, errors.Join(err, l.restoreProcess(ctx, hadProcess), l.restoreContainer(ctx))
	}
	if l.existing != nil && l.existing.spec.DataDir == "" {
		l.Log.Warnf("the container's images stay in the volume %s, and come back with `kreg up --runtime container`",
			l.container(l.engine).volume())
	}
	return p.info(l.next), nil
}

// processIsRight reports whether the process that runs can stay. Without a record
// of how it was started, that is unknown.
func (l *launch) processIsRight(ctx context.Context) bool {
	unchanged := l.last.Last == Process && l.next.DataDir == l.last.DataDir && l.next.Listen == l.last.Listen
	return unchanged && !l.process().outdated() && l.healthy(ctx)
}

func (l *launch) restoreProcess(ctx context.Context, hadProcess bool) error {
	if !hadProcess {
		return nil
	}
	return l.process().start(context.WithoutCancel(ctx), l.last)
}

func (l *launch) restoreContainer(ctx context.Context) error {
	if !l.existing.isRunning() {
		return nil
	}
	return l.container(l.engine).create(context.WithoutCancel(ctx), wanted{spec: l.existing.spec})
}

// remember saves how the registry now runs, and says if its images have changed.
func (l *launch) remember() error {
	if l.next == l.last {
		return nil
	}
	if l.last.Last != "" && l.last.DataDir != l.next.DataDir {
		now := cmp.Or(l.next.DataDir, "its own storage")
		before := cmp.Or(l.last.DataDir, "kreg's own storage until `kreg down --purge`")
		l.Log.Warnf("the registry now serves %s; the images stored before stay in %s", now, before)
	}
	return l.save(l.next)
}
