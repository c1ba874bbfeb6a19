package record

import (
	"errors"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const (
	// sharedFile is the one record of a kreg that served one project at a time.
	sharedFile = "pulls.json"
	// sharedFileFull is the fewest rows that it has once it has dropped some, which it did not count.
	sharedFileFull = 2250
)

// Migrate gives project the record of a kreg that served one project at a time,
// if there is one, and the clusters in it.
func (r *Recorder) Migrate(project string) error {
	pulls, err := store.ReadState[[]api.Pull](r.store, sharedFile)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	damaged := errors.Is(err, store.ErrDamagedState)
	if damaged {
		r.log.Warnf("%v; start the record again with `kreg report --reset`", err)
	} else if err != nil {
		return err
	}

	r.update(project, func(found *record) {
		for _, pull := range pulls {
			parsed, err := parseRow(pull)
			if err != nil {
				found.countDropped(clip(pull.Cluster), 1)
				continue
			}
			delete(found.rows, parsed.rowKey) // from a migration that was interrupted
			found.merge(found.rows, parsed)
			r.seeCluster(parsed.cluster, project)
		}
		if damaged || len(pulls) >= sharedFileFull {
			found.countDropped("", 1)
		}
	})
	// A full disk must not keep stored images from being served.
	if err := r.Save(); err != nil {
		r.log.Warnf("the record of pulls was not saved: %v", err)
		return nil
	}
	return r.store.RemoveState(sharedFile)
}
