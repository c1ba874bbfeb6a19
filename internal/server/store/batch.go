package store

import (
	"errors"
	"fmt"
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
		ref := name.ref()
		if _, err := s.Manifest(ref); err != nil {
			return fmt.Errorf("manifest %s: %w", ref, err)
		}
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name Name) bool { return name.Tag == "" })
	before := map[tagKey]Tag{}
	for _, name := range names {
		tag, err := s.Tag(name.Repo, name.Tag)
		if err != nil {
			return err
		}
		before[tagKey{name.Repo, name.Tag}] = tag
	}

	if err := WriteState(s, batchFile, names); err != nil {
		return err
	}
	err := s.applyBatch(names)
	if err != nil {
		err = errors.Join(err, s.restoreTags(before))
	}
	removeErr := s.RemoveState(batchFile)
	return errors.Join(err, removeErr)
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

func (s *Store) restoreTags(tags map[tagKey]Tag) error {
	var failures []error
	for key, tag := range tags {
		err := s.updateTag(key, func(Tag) Tag { return tag })
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// finishBatch completes the batch that a killed daemon left.
func (s *Store) finishBatch() error {
	names, err := ReadState[[]Name](s, batchFile)
	if errors.Is(err, ErrDamagedState) {
		s.log.Warnf("%v; run the last `kreg import` again", err)
		return nil
	}
	if err != nil {
		return allowMissing(err)
	}
	if err := s.applyBatch(names); err != nil {
		return err
	}
	return s.RemoveState(batchFile)
}
