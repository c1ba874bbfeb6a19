package cli

import (
	"context"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/progress"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// These serve the commands that have no method of the workspace yet.

func (inv *invocation) project() (*project.Project, error) { return inv.ws.Project() }
func (inv *invocation) external() bool                     { return inv.ws.Bridge().External() }
func (inv *invocation) daemon() (*launcher.Daemon, error)  { return inv.ws.Bridge().Launcher() }
func (inv *invocation) client() (*client.Client, error)    { return inv.ws.Bridge().Client() }
func (inv *invocation) lockFile() (*lockfile.File, error)  { return inv.ws.Bridge().LockFile() }
func (inv *invocation) progress() *progress.Display        { return inv.ws.Bridge().Progress() }

func (inv *invocation) registry(ctx context.Context) (*client.Client, error) {
	return inv.ws.Bridge().Registry(ctx)
}
func (inv *invocation) engine(ctx context.Context) (*engine.Engine, error) {
	return inv.ws.Bridge().Engine(ctx)
}
func (inv *invocation) clusters(ctx context.Context, c *client.Client) *cluster.Manager {
	return inv.ws.Bridge().Clusters(ctx, c)
}
func (inv *invocation) forgetTags(context.Context, *client.Client, ...imageref.Ref) error { return nil }
func (inv *invocation) handPins(ctx context.Context, _ *client.Client) error {
	_, err := inv.ws.Bridge().ActiveRegistry(ctx)
	return err
}
func (inv *invocation) upstreams(ctx context.Context, _ *client.Client) (*upstream.Client, error) {
	return inv.directUpstreams(ctx)
}
func (inv *invocation) directUpstreams(ctx context.Context) (*upstream.Client, error) {
	return inv.ws.Bridge().Upstreams(ctx)
}
func (inv *invocation) upstreamsWith(_ *client.Client, s api.Settings) (*upstream.Client, error) {
	return inv.ws.Bridge().UpstreamsWith(s)
}
func (inv *invocation) puller(ctx context.Context, c *client.Client) (*pull.Puller, error) {
	return inv.ws.Bridge().Puller(ctx, c)
}
func (inv *invocation) missingLocked(ctx context.Context, c *client.Client) ([]string, error) {
	return inv.ws.Bridge().MissingPins(ctx, c)
}

func (inv *invocation) ownDaemon() (*launcher.Daemon, error) {
	if inv.external() {
		return nil, usageErrorf("something else runs the registry that --registry or KREG_REGISTRY names, so `%s` does not apply to it", inv.flags.Command.HelpName)
	}
	return inv.daemon()
}

func (inv *invocation) pins() (pins api.Pins, inProject bool, err error) {
	p, err := inv.project()
	if err != nil || !p.Found {
		return api.Pins{}, false, err
	}
	lock, err := inv.lockFile()
	if err != nil {
		return api.Pins{}, false, err
	}
	return lock.Pins(p.Dir), true, nil
}
