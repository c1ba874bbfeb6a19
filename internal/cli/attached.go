package cli

import (
	"context"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// engine returns the container engine. The invocation closes it.
func (inv *invocation) engine(ctx context.Context) (*engine.Engine, error) {
	inv.connect.Do(func() { inv.connected, inv.connectErr = engine.Connect(ctx) })
	return inv.connected, inv.connectErr
}

// clusters returns the manager of the registry's clusters. Without an engine
// its Engine is nil, and it finds none.
func (inv *invocation) clusters(ctx context.Context, c *client.Client) *cluster.Manager {
	e, err := inv.engine(ctx)
	if err != nil {
		inv.log.Debugf("Assuming that there are no clusters: %v", err)
	}
	// A user with no home has no mounted hosts either, and locking says what to do.
	state, _ := statedir.Default()
	return &cluster.Manager{Engine: e, Registry: c, State: state, Log: inv.log, NodeAddress: inv.flags.String("node-address")}
}

// forgetTags makes attached nodes forget tags that a command has moved.
func (inv *invocation) forgetTags(ctx context.Context, c *client.Client, refs ...imageref.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	return inv.clusters(ctx, c).ForgetTags(ctx, refs...)
}
