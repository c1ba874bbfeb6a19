package workspace

import (
	"context"
	"runtime"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/hermetic/engineimage"
	"github.com/kreg-dev/kreg/internal/hermetic/front"
	"github.com/kreg-dev/kreg/internal/hermetic/run"
	"github.com/kreg-dev/kreg/internal/host/engine"
)

// startFront puts the run's Docker clients behind the engine front, until the run ends.
func (w *Workspace) startFront(ctx context.Context, c *client.Client, e *engine.Engine, session *run.Session) error {
	clusters, err := w.startClusters(ctx, c, e, session)
	if err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		w.log.Warn("Docker commands and new clusters are not covered on Windows: run the suite in WSL")
		return nil
	}
	inRun := c.InRun(session.ID())
	f, err := front.Start(front.Options{
		Images: &engineimage.Supplier{
			Engine:   e,
			Kreg:     inRun,
			Offline:  session.Offline(),
			Resolver: func(ctx context.Context) (*resolver.Resolver, error) { return w.resolver(ctx, inRun) },
			Log:      w.log,
		},
		Dir:        session.Dir(),
		Middleware: clusters.Middleware,
	})
	if err != nil {
		return err
	}
	session.OnClose(f.Close)
	session.Override(f.Variables())
	return nil
}
