package projects

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Pins returns a project's pins.
func (s *Set) Pins(dir string) api.Pins {
	return api.Pins{Project: folderOf(dir), Images: append([]api.Pin{}, s.current.Load().pins[dir]...)}
}

// SetPins replaces a project's pins, and makes it the last that was handed over.
func (s *Set) SetPins(pins api.Pins) error {
	dir := cmp.Or(pins.Project, api.NoProject)
	return s.update(updateOptions{}, func(next *state) error { return next.handOverPins(dir, pins.Images) })
}

func (s *state) handOverPins(dir string, pins []api.Pin) error {
	if dir == api.NoProject && len(pins) > 0 {
		return invalidf("pins need the folder of their project")
	}
	if len(dir) > maxDirLength {
		return invalidf("the project's folder is longer than the limit of %d bytes", maxDirLength)
	}
	s.last = dir
	s.setPins(dir, pins)
	return nil
}

// PinsExcept returns the pins of all projects but some, and the sorted folders that they are from.
func (s *Set) PinsExcept(except []string) (pins []store.Name, dirs []string) {
	current := s.current.Load()
	dirs = without(slices.Sorted(maps.Keys(current.pins)), except)
	for _, dir := range dirs {
		pins = append(pins, current.view(dir).Pins.Names()...)
	}
	return pins, dirs
}

func parsePins(pins []api.Pin) ([]store.Name, error) {
	names := make([]store.Name, len(pins))
	for i, pin := range pins {
		name, err := store.ParseNameAndDigest(pin.Name, pin.Digest)
		if err != nil {
			return nil, InvalidError{err}
		}
		if name.Digest == "" || !imageref.IsUpstream(name.Repo) {
			return nil, invalidf("the pin of %s needs an upstream's name and a digest", name)
		}
		name.Origin = store.Pinned
		names[i] = name
	}
	return names, nil
}
