package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/progress"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Bridge gives the parts of a workspace to the commands that have no method of their own yet.
type Bridge struct {
	Client         func() (*client.Client, error)
	Registry       func(context.Context) (*client.Client, error)
	ActiveRegistry func(context.Context) (*client.Client, error)
	Launcher       func() (*launcher.Daemon, error)
	External       func() bool
	Engine         func(context.Context) (*engine.Engine, error)
	Clusters       func(context.Context, *client.Client) *cluster.Manager
	LockFile       func() (*lockfile.File, error)
	Upstreams      func(context.Context) (*upstream.Client, error)
	UpstreamsWith  func(api.Settings) (*upstream.Client, error)
	Puller         func(context.Context, *client.Client) (*pull.Puller, error)
	MissingPins    func(context.Context, *client.Client) ([]string, error)
	Progress       func() *progress.Display
}

// Bridge returns the workspace's parts.
func (w *Workspace) Bridge() Bridge {
	return Bridge{
		w.client, w.registry, w.activeRegistry, w.launcher, w.external, w.engine, w.clusters, w.lockFile,
		w.upstreams, w.upstreamsWith, w.puller, w.missingPins, w.progress,
	}
}
