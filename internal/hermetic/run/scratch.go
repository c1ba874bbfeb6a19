package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/kreg-dev/kreg/internal/host/statedir"
)

// scratch is the folder of one run's files. It is locked while the run lasts, so
// that the next run can tell that of a killed one, and remove it.
type scratch struct {
	dir  string
	lock *flock.Flock
}

func newScratch(ctx context.Context, state statedir.Dir) (*scratch, error) {
	// Without this, a folder could be taken for abandoned before its run has locked it.
	unlock, err := state.Lock(ctx, "runs")
	if err != nil {
		return nil, err
	}
	defer unlock()
	parent := filepath.Join(string(state), "runs")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	removeAbandoned(parent)

	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	s := scratchIn(dir)
	if err := s.lock.Lock(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

func scratchIn(dir string) *scratch {
	return &scratch{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
}

func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		s := scratchIn(filepath.Join(parent, entry.Name()))
		if abandoned, _ := s.lock.TryLock(); abandoned {
			s.remove()
		}
	}
}

// remove leaves what it cannot delete to the next run.
func (s *scratch) remove() {
	_ = s.lock.Unlock()
	_ = os.RemoveAll(s.dir)
}
