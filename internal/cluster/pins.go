package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// CheckPins returns an error when serving pins would change the images of
// another project's clusters.
func (m *Manager) CheckPins(ctx context.Context, pins api.Pins) error {
	served, err := m.Registry.Pins(ctx)
	if err != nil || served.Project == "" || served.Project == pins.Project || maps.Equal(pinSet(served), pinSet(pins)) {
		return err
	}
	clusters, err := m.Attached(ctx)
	if err != nil || len(clusters) == 0 {
		return err
	}
	return fmt.Errorf("the registry at %s serves the pins of %s, whose clusters are still attached (%s): give this project a registry of its own with --port, or take this one with `kreg up --takeover`",
		m.Registry.Home().Host(), served.Project, strings.Join(Names(clusters), ", "))
}

// ServePins hands pins to the registry, and keeps the attached clusters in step:
// they forget each tag whose pin comes, moves or goes, and fall back only while
// there are no pins.
func (m *Manager) ServePins(ctx context.Context, pins api.Pins) error {
	served, err := m.Registry.Pins(ctx)
	if err != nil {
		return err
	}
	before, after := pinSet(served), pinSet(pins)
	if served.Project == pins.Project && maps.Equal(before, after) {
		return nil
	}
	if err := m.Registry.SetPins(ctx, pins); err != nil {
		return err
	}
	if (len(before) == 0) != (len(after) == 0) {
		if _, err := m.Rewire(ctx); err != nil {
			return err
		}
	}
	var moved []imageref.Ref
	for _, pin := range slices.Concat(served.Images, pins.Images) {
		if ref, err := (imageref.Home{}).ParseUntagged(pin.Name); err == nil && before[pin] != after[pin] {
			moved = append(moved, ref)
		}
	}
	return m.ForgetTags(ctx, moved...)
}

func pinSet(pins api.Pins) map[api.Pin]bool {
	set := make(map[api.Pin]bool, len(pins.Images))
	for _, pin := range pins.Images {
		set[pin] = true
	}
	return set
}
