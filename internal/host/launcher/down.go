package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// Down stops the registry and reports whether it was there. With purge it also
// deletes its images and settings, unless they are in a folder of the user's.
// What kreg has put among the engine's images is left to [Daemon.PurgeImages].
func (d *Daemon) Down(ctx context.Context, purge bool) (found bool, err error) {
	unlock, err := d.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	saved, err := d.loadIfIntact()
	if err != nil {
		return false, err
	}
	hadProcess := d.process().running()
	if err := d.process().stop(ctx); err != nil {
		return false, err
	}
	hadContainer, err := d.removeContainer(ctx, saved, purge)
	if err != nil {
		return false, err
	}
	hadOrphan := d.process().awaitOrphan(ctx, saved)
	if d.answers(ctx) {
		return false, fmt.Errorf("the kreg at %s was not started by `kreg up`: stop it where it was started",
			d.Home.Host())
	}
	if purge {
		if err := d.purgeState(saved); err != nil {
			return false, err
		}
	}
	return hadProcess || hadContainer || hadOrphan, nil
}

// removeContainer needs the engine only if the registry last ran there.
func (d *Daemon) removeContainer(ctx context.Context, saved record, purge bool) (found bool, err error) {
	e, err := engine.Connect(ctx)
	if err != nil && saved.Last == Container {
		return false, fmt.Errorf("the registry is a container, but %w", err)
	}
	if err != nil {
		return false, nil
	}
	defer e.Close()
	c := d.container(e)
	found, err = c.remove(ctx)
	if err != nil {
		return false, err
	}
	if purge {
		if err := c.removeVolume(ctx); err != nil {
			return false, err
		}
	}
	return found, nil
}

// purgeState leaves the hosts.toml folders, which clusters may have mounted.
func (d *Daemon) purgeState(saved record) error {
	if saved.DataDir != "" {
		d.Log.Warnf("%s is your own folder, so it was kept: delete it to free its images", saved.DataDir)
	}
	p := d.process()
	var errs []error
	for _, path := range []string{p.defaultData(), p.logPath(), p.claimPath(), d.recordPath()} {
		errs = append(errs, os.RemoveAll(path))
	}
	return errors.Join(errs...)
}
