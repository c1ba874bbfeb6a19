package workspace

import (
	"context"
	"runtime"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/cluster/nodeimage"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// upstreams returns a client that reaches upstreams as the daemon would for this
// project, but with the user's logins. It works while the daemon is offline or
// down, and does not start it.
func (w *Workspace) upstreams(ctx context.Context) (*upstream.Client, error) {
	c, err := w.registryIfRunning(ctx)
	if err != nil {
		return nil, err
	}
	settings, err := w.upstreamSettings(ctx, c)
	if err != nil {
		return nil, err
	}
	return w.upstreamsWith(settings)
}

// upstreamSettings returns those in force for the project, or kreg.yaml's if c is nil.
func (w *Workspace) upstreamSettings(ctx context.Context, c *client.Client) (api.Settings, error) {
	if c != nil {
		return c.Settings(ctx)
	}
	p, err := w.project()
	if err != nil {
		return api.Settings{}, err
	}
	return egress.Routes(api.Settings{}, p, nil)
}

func (w *Workspace) upstreamsWith(settings api.Settings) (*upstream.Client, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	home, err := w.Home()
	if err != nil {
		return nil, err
	}
	options := egress.Options(settings, egress.Logins{Project: p, Log: w.log}, home)
	return upstream.New(w.enclosing.Confine(options))
}

// resolver returns where the project's images come from.
func (w *Workspace) resolver(ctx context.Context, c *client.Client) (*resolver.Resolver, error) {
	lock, err := w.lockFile()
	if err != nil {
		return nil, err
	}
	return w.resolverWith(ctx, c, lock)
}

// resolverWith returns a resolver with these pins. c is nil while the daemon is down.
func (w *Workspace) resolverWith(
	ctx context.Context, c *client.Client, lock *lockfile.File,
) (*resolver.Resolver, error) {
	settings, err := w.upstreamSettings(ctx, c)
	if err != nil {
		return nil, err
	}
	upstreams, err := w.upstreamsWith(settings)
	if err != nil {
		return nil, err
	}
	settings.Offline = settings.Offline || w.enclosing.Offline
	return &resolver.Resolver{Kreg: c, Upstreams: upstreams, Settings: settings, Lock: lock, Log: w.log}, nil
}

// puller returns one for all platforms, with no progress display.
func (w *Workspace) puller(ctx context.Context, c *client.Client) (*pull.Puller, error) {
	images, err := w.resolver(ctx, c)
	if err != nil {
		return nil, err
	}
	return &pull.Puller{Resolver: images}, nil
}

// activePuller is puller on the activeRegistry.
func (w *Workspace) activePuller(ctx context.Context) (*pull.Puller, error) {
	c, err := w.activeRegistry(ctx)
	if err != nil {
		return nil, err
	}
	return w.puller(ctx, c)
}

// nodePlatform is that of the nodes or, with no engine, the one that nodes on this
// machine would have.
func (w *Workspace) nodePlatform(ctx context.Context) image.Platforms {
	if e, err := w.engine(ctx); err == nil {
		return image.Platforms{e.Platform}
	}
	return image.Platforms{{OS: "linux", Architecture: runtime.GOARCH}}
}

// missingPins names the pins of kreg.lock that the daemon does not hold whole.
func (w *Workspace) missingPins(ctx context.Context, c *client.Client) ([]string, error) {
	lock, err := w.lockFile()
	if err != nil {
		return nil, err
	}
	var names []string
	if len(lock.Refs()) > 0 {
		images, err := pull.Missing(ctx, c, lock.Refs(), w.nodePlatform(ctx))
		if err != nil {
			return nil, err
		}
		for _, ref := range images {
			names = append(names, ref.String())
		}
	}
	items, err := pull.MissingItems(ctx, c, lock.SortedItems())
	for _, item := range items {
		names = append(names, item.Key())
	}
	return names, err
}

// nodeImage gets a node image into the engine through the daemon, and returns the
// name to give to kind.
func (w *Workspace) nodeImage(ctx context.Context, m *cluster.Manager, cluster, name string) (string, error) {
	images, err := w.resolver(ctx, m.Registry)
	if err != nil {
		return "", err
	}
	provider := nodeimage.New(images, m.Engine, cluster)
	provider.Puller.Progress = w.progress()
	defer provider.Puller.Progress.Close()
	return provider.Ensure(ctx, name)
}
