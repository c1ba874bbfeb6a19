package cli

import (
	"context"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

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

// dropStrayPins keeps a cluster that belongs to no project from getting the pins
// of the project that last used the registry.
func (inv *invocation) dropStrayPins(ctx context.Context, m *cluster.Manager) error {
	// A registry that something else started may have been given its pins that way.
	if _, inProject, err := inv.pins(); err != nil || inProject || inv.external() {
		return err
	}
	if err := m.CheckPins(ctx, api.Pins{}); err != nil {
		inv.log.Warnf("this cluster shares pins: %v", err)
		return nil
	}
	return m.ServePins(ctx, api.Pins{})
}

// lockFile reads the project's kreg.lock, which is empty if there is none.
func (inv *invocation) lockFile() (*lockfile.File, error) {
	p, err := inv.project()
	if err != nil {
		return nil, err
	}
	return lockfile.Read(p.LockPath())
}

// missingLocked names the images of kreg.lock that the registry does not hold whole.
func (inv *invocation) missingLocked(ctx context.Context, c *client.Client) ([]string, error) {
	lock, err := inv.lockFile()
	if err != nil || len(lock.Refs()) == 0 {
		return nil, err
	}
	missing, err := pull.Missing(ctx, c, lock.Refs(), inv.enginePlatform(ctx))
	var names []string
	for _, ref := range missing {
		names = append(names, ref.String())
	}
	return names, err
}
