package record

import (
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const (
	stateFile = "pulls.json"
	// saveDelay keeps the disk off the path of a pull. A killed daemon loses this much of the record.
	saveDelay = time.Second
)

// Open reads the record that s holds.
func Open(s *store.Store, log logrus.FieldLogger) (*Record, error) {
	var pulls []api.Pull
	if err := s.ReadState(stateFile, &pulls); err != nil {
		return nil, err
	}
	r := &Record{store: s, log: log, rows: make(map[rowKey]*row, len(pulls)), parts: map[partKey]*row{}}
	for _, pull := range pulls {
		if name, err := store.ParseName(pull.Name); err == nil {
			key := rowKey{pull.Cluster, name.Repo, name.Tag, digest.Digest(pull.Digest), classOf(pull.Source)}
			r.rows[key] = &row{key: key, Pull: pull}
		}
	}
	return r, nil
}

func (r *Record) changed() {
	if r.timer != nil {
		return
	}
	r.timer = time.AfterFunc(saveDelay, func() {
		if err := r.Save(); err != nil {
			r.log.Warnf("the record of pulls was not saved: %v", err)
		}
	})
}

// Save writes the changes that are not on disk yet.
func (r *Record) Save() error {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	timer := r.timer
	r.timer = nil
	r.mu.Unlock()
	if timer != nil {
		timer.Stop()
	} else if !r.saveFailed {
		return nil
	}
	err := r.store.WriteState(stateFile, r.Pulls())
	r.saveFailed = err != nil
	return err
}
