package workspace

import (
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// misses returns what among pulls is still unserved, each with its likely cure. It
// only adds to a diagnosis, so whatever cannot be asked gives no hint.
func (w *Workspace) misses(ctx context.Context, c *client.Client, pulls []api.Pull) []report.Miss {
	return w.adviser(c).Misses(ctx, pulls)
}

// loadHint returns the cure for an image that is in the engine and was never loaded, or "".
// It starts the daemon only for an image that the engine has.
func (w *Workspace) loadHint(ctx context.Context, name string, source api.Source) string {
	c, err := w.client()
	if err != nil {
		return ""
	}
	adviser := w.adviser(c)
	adviser.IsStored = func(ctx context.Context, ref imageref.Ref) bool {
		running, err := w.registry(ctx)
		return err != nil || w.adviser(running).IsStored(ctx, ref)
	}
	return adviser.LoadHint(ctx, name, source)
}

func (w *Workspace) adviser(c *client.Client) report.Adviser {
	lock, err := w.lockFile()
	if err != nil {
		lock = &lockfile.File{}
	}
	isStored := func(ctx context.Context, ref imageref.Ref) bool {
		_, err := c.Stored(ref.Repository).Resolve(ctx, ref.Identifier())
		return err == nil
	}
	return report.Adviser{Home: c.Home(), Lock: lock, InEngine: w.presenceInEngine, IsStored: isStored}
}

// logHints prints the cure of each miss among pulls that has one.
func (w *Workspace) logHints(ctx context.Context, pulls []api.Pull) {
	c, err := w.client()
	if err != nil {
		return
	}
	for _, miss := range w.misses(ctx, c, pulls) {
		if miss.Hint != "" {
			w.log.Warnf("%s was not served; %s", miss.Name, miss.Hint)
		}
	}
}

func (w *Workspace) presenceInEngine(ctx context.Context, name string) report.Presence {
	e, err := w.engine(ctx)
	if err != nil {
		return report.NotBuilt
	}
	found, err := e.ImageInspect(ctx, name)
	switch {
	case err != nil:
		return report.NotBuilt
	// What kreg has put into the engine came from a registry, though the engine knows no digest of it.
	case slices.ContainsFunc(found.RepoTags, engine.IsLoadedName):
		return report.NotBuilt
	case len(found.RepoDigests) == 0:
		return report.Built
	// podman and the containerd store give every image a digest.
	case e.Podman || found.Descriptor != nil:
		return report.MaybeBuilt
	}
	return report.NotBuilt
}
