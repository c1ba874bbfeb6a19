package cache

import (
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/server/store"
)

// key is a tag or a digest in a repository.
type key struct{ repo, reference string }

type pinSet map[key]digest.Digest

// SetPins replaces the pins that are served.
func (c *Cache) SetPins(pins []store.Name) {
	set := make(pinSet, 2*len(pins))
	for _, pin := range pins {
		set[key{pin.Repo, pin.Tag}] = pin.Digest
		set[key{pin.Repo, string(pin.Digest)}] = pin.Digest
	}
	c.pins.Store(&set)
}

// Pin returns the digest that a tag or a digest is pinned to, or "".
func (c *Cache) Pin(repo, reference string) digest.Digest {
	return (*c.pins.Load())[key{repo, reference}]
}
