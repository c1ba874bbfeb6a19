package projects

import (
	"maps"
	"reflect"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
)

// state is all that is stored of the projects. The maps are by folder.
type state struct {
	// last is the project that was handed over last.
	last string
	// daemon has Offline, AllowedHosts, Overrides and the Upstreams of the Overrides.
	daemon api.Settings
	// settings have Upstreams, Parent, Direct and CAs.
	settings  map[string]api.Settings
	pins      map[string][]api.Pin
	items     map[string]itemPins
	revisions map[string]string
	warnings  []string
}

// clone returns a state whose entries can be replaced.
func (s state) clone() state {
	s.settings = copyOf(s.settings)
	s.pins = copyOf(s.pins)
	s.items = copyOf(s.items)
	s.revisions = copyOf(s.revisions)
	return s
}

// copyOf is maps.Clone that never returns nil.
func copyOf[V any](m map[string]V) map[string]V {
	copied := make(map[string]V, len(m))
	maps.Copy(copied, m)
	return copied
}

// setPins ends the project's revision if they differ.
func (s *state) setPins(dir string, pins []api.Pin) {
	if slices.Equal(pins, s.pins[dir]) {
		return
	}
	delete(s.revisions, dir)
	delete(s.pins, dir)
	if len(pins) > 0 {
		s.pins[dir] = pins
	}
}

// setSettings ends the project's revision if they differ.
func (s *state) setSettings(dir string, settings api.Settings) {
	settings = projectPart(settings)
	if reflect.DeepEqual(settings, s.settings[dir]) {
		return
	}
	delete(s.revisions, dir)
	delete(s.settings, dir)
	if !reflect.ValueOf(settings).IsZero() {
		s.settings[dir] = settings
	}
}

// projectPart returns the settings that a project can have, with what is empty left zero.
func projectPart(settings api.Settings) api.Settings {
	part := api.Settings{Parent: settings.Parent, CAs: settings.CAs}
	if len(settings.Upstreams) > 0 {
		part.Upstreams = settings.Upstreams
	}
	if len(settings.Direct) > 0 {
		part.Direct = settings.Direct
	}
	return part
}
