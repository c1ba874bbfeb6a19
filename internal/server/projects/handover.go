package projects

import (
	"cmp"

	"github.com/kreg-dev/kreg/internal/api"
)

// HandOver takes a project's pins and settings, all or nothing.
func (s *Set) HandOver(handover api.Handover) error {
	dir := cmp.Or(handover.Project, api.NoProject)
	// Every command hands over first, including those that free the disk.
	err := s.update(updateOptions{despiteFullDisk: true}, func(next *state) error {
		if err := next.handOverPins(dir, handover.Pins); err != nil {
			return err
		}
		if err := next.setItems(dir, itemPins{Items: handover.Items, ExpectMissing: handover.ExpectMissing}); err != nil {
			return err
		}
		if handover.Settings != nil {
			settings, err := normalize(projectPart(*handover.Settings))
			if err != nil {
				return err
			}
			next.setSettings(dir, keepLogins(settings, next.settings[dir]))
		}
		delete(next.revisions, dir)
		if handover.Revision != "" {
			next.revisions[dir] = handover.Revision
		}
		return nil
	})
	if err != nil {
		return err
	}
	if handover.Adopt && dir != api.NoProject {
		s.recorder.Adopt(dir)
	}
	return nil
}

// HandoverStatus says what the daemon knows of a project.
func (s *Set) HandoverStatus(dir string) api.HandoverStatus {
	current := s.current.Load()
	return api.HandoverStatus{
		Revision: current.revisions[dir],
		Last:     current.last,
		Unowned:  s.recorder.Len(api.NoProject),
	}
}

// Forget drops the pins, settings, logins and records of projects.
// With none, it only saves what a full disk has held up.
func (s *Set) Forget(dirs []string) error {
	err := s.update(updateOptions{despiteFullDisk: len(dirs) == 0}, func(next *state) error {
		for _, dir := range dirs {
			delete(next.pins, dir)
			delete(next.items, dir)
			delete(next.settings, dir)
			delete(next.revisions, dir)
			if next.last == dir {
				next.last = api.NoProject
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		if err := s.recorder.Forget(dir); err != nil {
			return err
		}
	}
	return nil
}
