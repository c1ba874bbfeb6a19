package store

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// batchFile holds a batch of names from before the first is set until after the last.
const batchFile = "batch.json"

// SetTags sets all of the names or none, even if the daemon is killed meanwhile.
// A name without a tag only needs its manifest to be stored.
func (s *Store) SetTags(names []Name) error {
	s.writes.Lock()
	defer s.writes.Unlock()

	for _, name := range names {
		ref := Ref{name.Repo, name.Digest}
		if _, err := s.Manifest(ref); err != nil {
			return fmt.Errorf("manifest %s: %w", ref, err)
		}
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name Name) bool { return name.Tag == "" })
	undo := make([]Name, len(names))
	for i, name := range names {
		old, err := s.Tag(name.Repo, name.Tag)
		if err != nil {
			return err
		}
		undo[i] = name
		if undo[i].Digest = old.Cached; name.Origin == Pushed {
			undo[i].Digest = old.Pushed
		}
	}
	if err := s.WriteState(batchFile, names); err != nil {
		return err
	}
	err := s.applyBatch(names)
	if err != nil {
		for _, name := range slices.Backward(undo) {
			err = errors.Join(err, s.setTag(name))
		}
	}
	return errors.Join(err, os.Remove(s.statePath(batchFile)))
}

func (s *Store) applyBatch(names []Name) error {
	for _, name := range names {
		s.changed.add(name.Repo)
		if err := s.setTag(name); err != nil {
			return err
		}
	}
	return nil
}

// finishBatch completes the batch that a killed daemon left.
func (s *Store) finishBatch() error {
	var names []Name
	if err := s.ReadState(batchFile, &names); err != nil || names == nil {
		return err
	}
	if err := s.applyBatch(names); err != nil {
		return err
	}
	return os.Remove(s.statePath(batchFile))
}
