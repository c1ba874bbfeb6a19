package projects

import (
	"github.com/kreg-dev/kreg/internal/server/store"
)

// updateOptions say how a change is made.
type updateOptions struct {
	// reconnect has all projects begin again with their upstreams, and not only those whose settings change.
	reconnect bool
	// despiteFullDisk puts the change in force even if it cannot be saved until the next one.
	despiteFullDisk bool
}

// update stores a change and puts it in force, or changes nothing.
func (s *Set) update(opts updateOptions, change func(*state) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.current.Load()
	changed := old.clone()
	if err := change(&changed); err != nil {
		return err
	}
	reusable := old.networks
	if opts.reconnect {
		reusable = nil
	}
	next, err := s.newSnapshot(changed, reusable)
	if err != nil {
		return err
	}

	err = s.files.save(changed)
	if store.IsFull(err) && opts.despiteFullDisk {
		s.log.Warnf("the pins and settings are in force, but were not saved: %v", err)
	} else if err != nil {
		_ = s.files.save(old.state) // if this fails too, the two files disagree on the revision
		return err
	}
	s.activate(old, next)
	return nil
}

func (s *Set) activate(old, next *snapshot) {
	s.current.Store(next)
	if next.shared.Offline {
		s.cache.Disconnect()
	}
	for id, network := range old.networks {
		if next.networks[id] != network {
			network.Close()
		}
	}
}

// SaveAll writes the pins and settings to a data directory that has lost them.
func (s *Set) SaveAll() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.files.written)
	return s.files.save(s.current.Load().state)
}
