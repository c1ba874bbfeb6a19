package workspace

import (
	"context"
	"sync"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// sources returns the opener of the operator commands' SOURCE arguments. It
// starts the daemon only for an image that nothing else can have.
func (w *Workspace) sources(ctx context.Context) source.Opener {
	registry := sourceRegistry{
		workspace:    w,
		start:        w.registry,
		forUpstreams: sync.OnceValues(func() (*resolver.Resolver, error) { return w.sourceResolver(ctx) }),
	}
	return source.Opener{Stdin: w.options.Stdin, Registry: registry}
}

// pinnedSources is like sources, but starts the daemon for any image, so that a
// tag means what it will in a cluster.
func (w *Workspace) pinnedSources(ctx context.Context) source.Opener {
	forUpstreams := func() (*resolver.Resolver, error) {
		if _, err := w.activeRegistry(ctx); err != nil {
			return nil, err
		}
		return w.sourceResolver(ctx)
	}
	registry := sourceRegistry{workspace: w, start: w.activeRegistry, forUpstreams: sync.OnceValues(forUpstreams)}
	return source.Opener{Stdin: w.options.Stdin, Registry: registry}
}

// sourceRegistry implements source.Registry.
type sourceRegistry struct {
	workspace *Workspace
	// start serves the daemon's own images, and forUpstreams all others.
	start        func(context.Context) (*client.Client, error)
	forUpstreams func() (*resolver.Resolver, error)
}

func (r sourceRegistry) Home() (imageref.Home, error) { return r.workspace.Home() }

func (r sourceRegistry) Resolver(ctx context.Context, ref imageref.Ref) (*resolver.Resolver, error) {
	if imageref.IsUpstream(ref.Repository) {
		return r.forUpstreams()
	}
	c, err := r.start(ctx)
	if err != nil {
		return nil, err
	}
	return &resolver.Resolver{Kreg: c}, nil
}

// sourceResolver returns the project's resolver, which uses the daemon if that runs.
func (w *Workspace) sourceResolver(ctx context.Context) (*resolver.Resolver, error) {
	c, err := w.registryIfRunning(ctx)
	if err != nil {
		return nil, err
	}
	lock, err := w.pinsInForce(ctx, c)
	if err != nil {
		return nil, err
	}
	return w.resolverWith(ctx, c, lock)
}

// pinsInForce returns kreg.lock if c is nil, and otherwise what the daemon serves.
// The two differ outside a project, and while kreg.lock cannot be read.
func (w *Workspace) pinsInForce(ctx context.Context, c *client.Client) (*lockfile.File, error) {
	if c == nil {
		return w.lockFile()
	}
	pins, err := c.Pins(ctx)
	if err != nil {
		return nil, err
	}
	lock := &lockfile.File{}
	for _, pin := range pins.Images {
		ref, err := imageref.FromString(pin.Name)
		if err != nil {
			return nil, err
		}
		lock.Images = append(lock.Images, ref.WithDigest(pin.Digest))
	}
	return lock, nil
}
