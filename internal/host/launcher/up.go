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

// Up returns when the registry runs as options say, and answers. It changes
// nothing that is already right, and on failure leaves what ran before running.
func (d *Daemon) Up(ctx context.Context, options Options) (Info, error) {
	unlock, err := d.lock(ctx)
	if err != nil {
		return Info{}, err
	}
	defer unlock()
	last, err := d.load()
	if err != nil {
		return Info{}, err
	}
	next, err := last.with(options)
	if err != nil {
		return Info{}, err
	}

	// The engine is asked even for a process, in case it runs the container.
	e, engineErr := engine.Connect(ctx)
	var existing *found
	if engineErr == nil {
		defer e.Close()
		if existing, err = d.container(e).find(ctx); err != nil {
			return Info{}, err
		}
	}
	if next.Last, err = d.choose(next, engineErr); err != nil {
		return Info{}, err
	}
	if !d.process().running() && (existing == nil || !existing.running) && d.answers(ctx) {
		if options.Runtime != "" || options.DataDir != "" || options.Listen != "" {
			return Info{}, d.portError(errors.New("a kreg that `kreg up` did not start is there"))
		}
		return Info{Runtime: External}, nil
	}
	if options.Check != nil {
		if err := options.Check(next.Last); err != nil {
			return Info{}, err
		}
	}

	var info Info
	if next.Last == Container {
		info, err = d.upContainer(ctx, d.container(e), existing, options, last, &next)
	} else {
		info, err = d.upProcess(ctx, e, existing, last, next)
	}
	if err != nil || next == last {
		return info, err
	}
	return info, d.save(next)
}

// with returns the record that options ask for.
func (r record) with(options Options) (record, error) {
	if options.Reset {
		r.Runtime, r.Listen = "", ""
	}
	r.Runtime, r.Listen = cmp.Or(options.Runtime, r.Runtime), cmp.Or(options.Listen, r.Listen)
	if options.ForCluster && r.Runtime == Process {
		r.Runtime = Auto
	}
	if options.DataDir == "" {
		return r, nil
	}
	var err error
	r.DataDir, err = filepath.Abs(options.DataDir)
	return r, err
}

// choose picks the runtime. An engine that is merely down is not "no engine"
// when the images are in it, or when the environment names it.
func (d *Daemon) choose(r record, engineErr error) (Runtime, error) {
	switch location, _ := engine.Locate(); {
	case r.Runtime == Process:
		return Process, nil
	case engineErr == nil:
		return Container, nil
	case errors.Is(engineErr, context.Canceled):
		return "", engineErr
	case r.Runtime == Container || r.Last == Container || (location.Chosen && r.Last != Process):
		return "", fmt.Errorf("%w\nTo run the registry without an engine, use `kreg up --runtime process`", engineErr)
	case !d.process().running():
		d.Log.Infof("Running the registry as a background process, which kind nodes cannot reach: %v", engineErr)
	}
	return Process, nil
}

func (d *Daemon) upContainer(ctx context.Context, c *containerRuntime, existing *found, options Options, last record, next *record) (Info, error) {
	if existing != nil {
		// The container outranks the record: another user may have started it.
		if options.DataDir == "" {
			next.DataDir = existing.spec.DataDir
		}
		if options.Listen == "" && !options.Reset {
			next.Listen = existing.spec.Listen
		}
	}
	want, err := c.plan(ctx, existing, *next, options.Reset)
	if err != nil {
		return Info{}, err
	}
	p := d.process()
	wasRunning := p.running()
	if wasRunning {
		d.Log.Info("Moving the registry from a background process into a container")
		if err := p.stop(ctx); err != nil {
			return Info{}, err
		}
	}
	if err := c.up(ctx, existing, want); err != nil {
		if wasRunning {
			err = errors.Join(err, p.start(context.WithoutCancel(ctx), last))
		}
		return Info{}, err
	}
	d.noteMove(last, *next)
	return c.info(want.spec), nil
}

func (d *Daemon) upProcess(ctx context.Context, e *engine.Engine, existing *found, last, next record) (Info, error) {
	if next.Listen != "" && next.Listen != loopback && !net.ParseIP(next.Listen).IsUnspecified() {
		return Info{}, fmt.Errorf("a background process must also listen on %s, so --listen %s will not do: use 0.0.0.0", loopback, next.Listen)
	}
	p := d.process()
	restart := p.running() && (next.DataDir != last.DataDir || next.Listen != last.Listen || p.outdated())
	if p.running() && !restart {
		return p.info(next), await(ctx, d.Client(), func() error { return nil })
	}
	if existing != nil {
		if _, err := d.container(e).remove(ctx, false); err != nil {
			return Info{}, err
		}
	}
	if err := p.stop(ctx); err != nil {
		return Info{}, err
	}
	if err := p.start(ctx, next); err != nil {
		if restart {
			err = errors.Join(err, p.start(context.WithoutCancel(ctx), last))
		} else if existing != nil && existing.running {
			err = errors.Join(err, d.container(e).create(context.WithoutCancel(ctx), existing.spec))
		}
		return Info{}, err
	}
	if existing != nil && existing.spec.DataDir == "" {
		d.Log.Warnf("the container's images stay in the volume %s, and come back with `kreg up --runtime container`", d.container(e).volume())
	}
	d.noteMove(last, next)
	return p.info(next), nil
}

func (d *Daemon) noteMove(last, next record) {
	if last.Last != "" && last.DataDir != next.DataDir {
		d.Log.Warnf("the registry now serves %s; the images stored before stay in %s",
			cmp.Or(next.DataDir, "its own storage"), cmp.Or(last.DataDir, "kreg's own storage until `kreg down --purge`"))
	}
}
