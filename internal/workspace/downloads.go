package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/run"
	"github.com/kreg-dev/kreg/internal/host/program"
)

// gateway is the [program.Gateway] for what kreg itself fetches. Its first call
// starts one run, which lasts until Close.
func (w *Workspace) gateway(ctx context.Context) (program.Route, error) {
	w.downloadsOnce.Do(func() { w.downloads, w.downloadsErr = w.startDownloads(ctx) })
	session := w.downloads
	if session == nil {
		return program.Route{}, w.downloadsErr
	}
	route := program.Route{Client: session.Client(), Env: session.Environ()}
	if !session.GoProgramsTrust() && !session.Offline() {
		w.warnOnce("what helm, kustomize and git fetch is not recorded until this system trusts kreg's CA; see docs/run.md")
		route.Env = nil
	}
	return route, nil
}

// startDownloads returns nil outside any project while no daemon runs, as nothing
// could be pinned or replayed.
func (w *Workspace) startDownloads(ctx context.Context) (*run.Session, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	var c *client.Client
	if p.Found {
		c, err = w.activeRegistry(ctx)
	} else {
		c, err = w.registryIfRunning(ctx)
	}
	if err != nil {
		return nil, err
	}
	if c == nil {
		return nil, nil
	}
	if !p.Found {
		c = w.inProject(c, api.NoProject) // A borrowed project's logins are not this command's.
	}
	// The addresses are the user's own, from the command line or a plan.
	e, _ := w.runEngine(ctx) // A download can do without one.
	return w.startRun(ctx, c, e, api.NewRun{AllowPrivate: true})
}

// endDownloads names what was refused, since helm and git show only a status.
func (w *Workspace) endDownloads(ctx context.Context) error {
	if w.downloads == nil {
		return nil
	}
	defer w.downloads.Close()
	if !w.downloads.Offline() {
		return nil
	}
	summary, err := w.Summarize(ctx, w.downloads)
	if err != nil {
		w.log.Debug(err) // A download that was refused has failed its job already.
	}
	return summary.Refusal()
}
