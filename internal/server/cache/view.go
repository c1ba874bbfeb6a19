package cache

import (
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// View is the cache as one project sees it. It does not change once it is in use.
type View struct {
	Pins    Pins
	Mirrors Mirrors
	// Network is nil while offline.
	Network *Network
}

// Stored returns what a tag gives with no upstream asked. The digest is empty if that is nothing.
func (v *View) Stored(repo, name string, tag store.Tag) (digest.Digest, store.Origin) {
	if tag.Pushed != "" {
		return tag.Pushed, store.Pushed
	}
	if pin := v.Pins.Digest(repo, name); pin != "" {
		return pin, store.Pinned
	}
	return tag.Cached(v.Mirrors.Of(repo)...), store.Cached
}

// key is a tag or a digest in a repository.
type key struct{ repo, reference string }

// Pins fix tags to digests. The zero value has none.
type Pins struct {
	names   []store.Name
	digests map[key]digest.Digest
}

// NewPins returns the pins of names, of which the last wins a tag.
func NewPins(names []store.Name) Pins {
	digests := make(map[key]digest.Digest, 2*len(names))
	for _, name := range names {
		digests[key{name.Repo, string(name.Digest)}] = name.Digest
		if name.Tag != "" {
			digests[key{name.Repo, name.Tag}] = name.Digest
		}
	}
	return Pins{names: names, digests: digests}
}

// Digest returns what a tag or a digest is pinned to, or "".
func (p Pins) Digest(repo, reference string) digest.Digest { return p.digests[key{repo, reference}] }

// Names lists the pins. Callers must not change them.
func (p Pins) Names() []store.Name { return p.names }

// Mirrors say whose cached tags answer a project. In each list, the first is the
// one that the project asks and fills. The others answer when that one cannot.
type Mirrors struct {
	ByHost map[string][]string
	// Default is for all other hosts, and is not empty.
	Default []string
}

// Of returns the mirrors of a repository.
func (m Mirrors) Of(repo string) []string {
	if len(m.ByHost) == 0 {
		return m.Default
	}
	return m.OfHost(hostOf(repo))
}

// OfHost returns the mirrors of a registry or a file host.
func (m Mirrors) OfHost(host string) []string {
	if mirrors, ok := m.ByHost[host]; ok {
		return mirrors
	}
	return m.Default
}

// Own returns the mirror that the project fills for a repository.
func (m Mirrors) Own(repo string) string { return m.Of(repo)[0] }

func hostOf(repo string) string {
	host, _, _ := imageref.SplitRepository(repo)
	return host
}
