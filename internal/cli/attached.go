package cli

import (
	"context"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/engine"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/lockfile"
	"github.com/kreg-dev/kreg/internal/statedir"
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

// pins returns the project's pins as kreg.lock has them now. It reports false
// outside any project.
func (inv *invocation) pins() (pins api.Pins, inProject bool, err error) {
	inv.loaded = nil // The command may have just written the first kreg.lock.
	p, err := inv.project()
	if err != nil || !p.Found {
		return api.Pins{}, false, err
	}
	lock, err := lockfile.Read(p.LockPath())
	if err != nil {
		return api.Pins{}, false, err
	}
	return lock.Pins(p.Dir), true, nil
}

// checkPins returns the error that handPins would refuse with.
func (inv *invocation) checkPins(ctx context.Context, c *client.Client) error {
	pins, inProject, err := inv.pins()
	if err != nil || !inProject || inv.flags.Bool("takeover") {
		return err
	}
	return inv.clusters(ctx, c).CheckPins(ctx, pins)
}

// handPins makes the registry serve the project's kreg.lock. Outside a project
// it does nothing.
func (inv *invocation) handPins(ctx context.Context, c *client.Client) error {
	if err := inv.checkPins(ctx, c); err != nil {
		return err
	}
	pins, inProject, err := inv.pins()
	if err != nil || (!inProject && !inv.flags.Bool("takeover")) {
		return err
	}
	return inv.clusters(ctx, c).ServePins(ctx, pins)
}

// mentionStandIns reminds the user of names that no longer mean what they seem to.
func (inv *invocation) mentionStandIns(status api.Status) {
	const shown = 5
	if len(status.StandIns) == 0 {
		return
	}
	names := strings.Join(status.StandIns[:min(shown, len(status.StandIns))], ", ")
	if len(status.StandIns) > shown {
		names += ", and others that `kreg images` lists"
	}
	inv.log.Infof("Note: pushed images stand in for %s. Remove them with `kreg rm --stand-ins`.", names)
}
