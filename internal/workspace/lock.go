package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/fixture/retag"
	"github.com/kreg-dev/kreg/internal/hermetic/pinning"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// LockOptions say what Lock may do beside adding pins.
type LockOptions struct {
	// Check writes nothing.
	Check bool
	// Tidy drops the pins that were not used.
	Tidy bool
	// Update asks the upstreams again for the pins in Names, or for all.
	Update bool
	Names  []string
	// Cluster, if set, is the only one that counts.
	Cluster string
}

// Lock pins what the project has used. If only some pins could not be updated, the
// error comes with a result.
func (w *Workspace) Lock(ctx context.Context, options LockOptions) (*pinning.Result, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	puller, err := w.activePuller(ctx)
	if err != nil {
		return nil, err
	}
	usage, err := w.usage(ctx, puller, options)
	if err != nil {
		return nil, err
	}
	edit := pinning.Edit{Usage: usage, Tidy: options.Tidy}
	if options.Check {
		return edit.Check(p.LockPath(), puller.Lock)
	}

	var updateErr error
	if options.Update {
		images, items, err := pinning.SelectAll(puller.Lock, options.Names)
		if err != nil {
			return nil, err
		}
		updater := newUpdater(puller, p.Dir)
		var imagesErr, itemsErr error
		edit.Latest, imagesErr = updater.Resolve(ctx, puller.Lock, images)
		edit.Moves, itemsErr = updater.ResolveItems(ctx, items)
		updateErr = errors.Join(imagesErr, itemsErr)
	}
	result, err := edit.Write(ctx, p.LockPath())
	if err != nil {
		return nil, err
	}
	w.warnOfGaps(ctx, puller.Kreg, usage)
	handoverErr := w.handOverLock(ctx, puller.Kreg, p.Dir)
	return result, errors.Join(updateErr, handoverErr)
}

func newUpdater(puller *pull.Puller, dir string) pinning.Updater {
	retagger := &retag.Retagger{Resolver: puller.Resolver, Dir: dir}
	return pinning.Updater{Tag: puller.Latest, Branch: retagger.Update, Item: puller.LatestItem}
}

// VerifyLock asks the origin of each pin whether it can still be fetched. It does not start the daemon.
func (w *Workspace) VerifyLock(ctx context.Context) ([]pull.Verdict, error) {
	lock, err := w.lockFile()
	if err != nil {
		return nil, err
	}
	if lock.Len() == 0 {
		return nil, errors.New("there is no pin to verify; run your tests and then `kreg lock`")
	}
	upstreams, err := w.upstreams(ctx)
	if err != nil {
		return nil, err
	}
	puller := &pull.Puller{Resolver: &resolver.Resolver{Upstreams: upstreams, Lock: lock, Log: w.log}}
	return puller.Verify(ctx)
}

// handOverLock gives the daemon the kreg.lock that was just written from c's record.
func (w *Workspace) handOverLock(ctx context.Context, c *client.Client, dir string) error {
	if borrowed := isFolder(c.Project()) && c.Project() != dir; borrowed {
		// The file has made a project, which adopts a copy of the record that it came from.
		record, err := c.Record(ctx)
		if err != nil {
			return err
		}
		if err := w.inProject(c, api.NoProject).AddPulls(ctx, record.Pulls); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.handOver(ctx, c, activate)
}

// usage gathers what the record and the project's clusters say was used.
func (w *Workspace) usage(ctx context.Context, puller *pull.Puller, options LockOptions) (pinning.Usage, error) {
	c := puller.Kreg
	clusters, err := w.ownClusters(ctx, c)
	if err != nil {
		return pinning.Usage{}, err
	}
	record, err := w.record(ctx, c, options.Cluster)
	if err != nil {
		return pinning.Usage{}, err
	}
	running, err := pinning.RunningImages(ctx, w.clusters(ctx, c), named(clusters, options.Cluster), puller)
	if err != nil && options.Tidy {
		return pinning.Usage{}, fmt.Errorf(
			"%w; without them --tidy could drop a pin that is in use, so start or delete that cluster", err)
	}
	if err != nil {
		w.log.Warn(err)
	}
	usage, err := pinning.Observe(ctx, c, puller.Settings, record, running)
	if err != nil {
		return pinning.Usage{}, err
	}
	if !puller.Settings.Offline {
		for _, reason := range usage.Vet(ctx, c, puller.Lock, puller.Upstreams) {
			w.log.Warn(reason)
		}
	}
	return usage, nil
}

// warnOfGaps says why the lock may lack something that the tests need.
func (w *Workspace) warnOfGaps(ctx context.Context, c *client.Client, usage pinning.Usage) {
	var failures []api.Pull
	for _, ref := range usage.Unserved {
		failures = append(failures, api.Pull{Name: lockfile.Key(ref), Source: api.Refused})
	}
	misses := w.misses(ctx, c, failures)
	for _, failure := range failures {
		cure := fmt.Sprintf("if the tests need it, run `kreg pull %s` and lock again", failure.Name)
		w.log.Warnf("%s was asked for but not served; %s", failure.Name, cmp.Or(report.HintFor(misses, failure.Name), cure))
	}
	for _, item := range usage.UnservedItems {
		w.log.Warnf("%s was asked for but not served; if the tests need it, run them online and lock again", item.Key())
	}
	for _, live := range usage.Live {
		w.log.Warnf("%s is live, so it cannot be locked: %s", live.Name, live.Reason)
	}
	if usage.Overflow != nil {
		w.log.Warnf("some pins may be missing: %v", usage.Overflow)
	}
}
