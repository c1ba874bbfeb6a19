package server

import (
	"errors"
	"sync/atomic"
	"time"
)

// recoverEvery spares the OCI API a look at the data directory on every request.
const recoverEvery = 10 * time.Millisecond

// throttle lets one caller through in each period.
type throttle struct {
	period time.Duration
	start  time.Time
	// last is when the last caller came through, as time since start.
	last atomic.Int64
}

func (t *throttle) allow() bool {
	now := int64(time.Since(t.start))
	last := t.last.Load()
	return now-last > int64(t.period) && t.last.CompareAndSwap(last, now)
}

// recoverDirectory goes on in a new data directory if the old one was deleted, as
// `git clean` or a CI job's clean-up does. The images are lost, and the rest is kept.
func (s *Server) recoverDirectory() error {
	wasDeleted, err := s.store.Recover()
	s.recoveryFailed.Store(err != nil)
	if err != nil {
		return err
	}
	if !wasDeleted {
		return nil
	}
	idErr := s.control.SaveID()
	projectsErr := s.projects.SaveAll()
	recordsErr := s.recorder.SaveAll()
	return errors.Join(idErr, projectsErr, recordsErr)
}
