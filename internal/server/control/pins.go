package control

import (
	"context"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const pinsFile = "pins.json"

// projects holds the pins of every known project, by its folder.
type projects struct {
	// Served is the project whose pins resolve tags.
	Served string               `json:"served"`
	Pins   map[string][]api.Pin `json:"pins"`
}

// Pins returns the pins that are served.
func (c *Control) Pins(context.Context) (api.Pins, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return api.Pins{Project: c.projects.Served, Images: append([]api.Pin{}, c.projects.Pins[c.projects.Served]...)}, nil
}

// SetPins serves a project's pins, and remembers them for Prune.
func (c *Control) SetPins(_ context.Context, pins api.Pins) error {
	if pins.Project == "" && len(pins.Images) > 0 {
		return invalidf("pins need the folder of their project")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if pins.Project == c.projects.Served && slices.Equal(pins.Images, c.projects.Pins[pins.Project]) {
		return nil
	}
	next := projects{Served: pins.Project, Pins: map[string][]api.Pin{}}
	maps.Copy(next.Pins, c.projects.Pins)
	if next.Pins[pins.Project] = pins.Images; len(pins.Images) == 0 {
		delete(next.Pins, pins.Project)
	}
	return c.saveProjects(next)
}

func (c *Control) saveProjects(next projects) error {
	names, err := parsePins(next.Pins[next.Served])
	if err != nil {
		return err
	}
	if err := c.store.WriteState(pinsFile, next); err != nil {
		return err
	}
	c.projects = next
	c.cache.SetPins(names)
	return nil
}

func (c *Control) loadPins() error {
	if err := c.store.ReadState(pinsFile, &c.projects); err != nil {
		return err
	}
	names, err := parsePins(c.projects.Pins[c.projects.Served])
	c.cache.SetPins(names)
	return err
}

func parsePins(pins []api.Pin) ([]store.Name, error) {
	names := make([]store.Name, len(pins))
	for i, pin := range pins {
		name, err := parseName(pin.Name, pin.Digest)
		if err != nil {
			return nil, err
		}
		if name.Digest == "" || !imageref.IsUpstream(name.Repo) {
			return nil, invalidf("the pin of %s needs an upstream's name and a digest", name)
		}
		name.Origin = store.Pinned
		names[i] = name
	}
	return names, nil
}
