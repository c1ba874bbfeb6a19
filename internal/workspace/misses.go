package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// misses returns what among pulls is still unserved, each with its likely cure. It
// only adds to a diagnosis, so whatever cannot be asked gives no hint.
func (w *Workspace) misses(ctx context.Context, c *client.Client, pulls []api.Pull) []report.Miss {
	lock, err := w.lockFile()
	if err != nil {
		lock = &lockfile.File{}
	}
	isStored := func(ctx context.Context, ref imageref.Ref) bool {
		_, err := c.Stored(ref.Repository).Resolve(ctx, ref.Identifier())
		return err == nil
	}
	adviser := report.Adviser{Home: c.Home(), Lock: lock, InEngine: w.presenceInEngine, IsStored: isStored}
	return adviser.Misses(ctx, pulls)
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
	case len(found.RepoDigests) == 0:
		return report.Built
	// podman and the containerd store give every image a digest.
	case e.Podman || found.Descriptor != nil:
		return report.MaybeBuilt
	}
	return report.NotBuilt
}
