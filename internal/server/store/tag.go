package store

import (
	"cmp"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// NoMirror is the mirror of a cached tag that belongs to no project's own server:
// it came from the daemon's upstream, or from an import.
const NoMirror = ""

// maxOwners bounds the projects that are remembered for one stand-in.
const maxOwners = 16

// Name gives a tag one of its digests.
type Name struct {
	Repo   string        `json:"repository"`
	Tag    string        `json:"tag"`
	Digest digest.Digest `json:"digest"`
	Origin Origin        `json:"origin"`
	// Mirror is the server that a Cached name came from.
	Mirror string `json:"mirror,omitempty"`
	// Owner is the project that sets a stand-in, if any.
	Owner string `json:"owner,omitempty"`
}

func (n Name) ref() Ref { return Ref{Repo: n.Repo, Digest: n.Digest} }

// Tag is what is stored under one tag. Under an upstream's name it can have a
// pushed digest, and a cached one for each mirror. Callers must not change it.
type Tag struct {
	Pushed digest.Digest
	// Owners are the projects that have set Pushed as a stand-in.
	Owners []string
	// cached is sorted by mirror.
	cached []cachedDigest
}

type cachedDigest struct {
	Mirror string        `json:"mirror"`
	Digest digest.Digest `json:"digest"`
}

// Cached returns the digest of the first of mirrors that has one, or "".
func (t Tag) Cached(mirrors ...string) digest.Digest {
	for _, mirror := range mirrors {
		for _, entry := range t.cached {
			if entry.Mirror == mirror {
				return entry.Digest
			}
		}
	}
	return ""
}

// AllCached returns the digests of all mirrors.
func (t Tag) AllCached() []digest.Digest {
	digests := make([]digest.Digest, len(t.cached))
	for i, entry := range t.cached {
		digests[i] = entry.Digest
	}
	return digests
}

// Exists reports whether the tag has any digest.
func (t Tag) Exists() bool { return t.Pushed != "" || len(t.cached) > 0 }

// names lists the tag's digests, the pushed one first.
func (t Tag) names(key tagKey) []Name {
	var names []Name
	if t.Pushed != "" {
		names = append(names, Name{Repo: key.repo, Tag: key.tag, Digest: t.Pushed, Origin: Pushed})
	}
	for _, entry := range t.cached {
		name := Name{Repo: key.repo, Tag: key.tag, Digest: entry.Digest, Origin: Cached, Mirror: entry.Mirror}
		names = append(names, name)
	}
	return names
}

func (t Tag) has(d digest.Digest) bool {
	return t.Pushed == d || slices.ContainsFunc(t.cached, func(entry cachedDigest) bool { return entry.Digest == d })
}

func (t Tag) equal(other Tag) bool {
	return t.Pushed == other.Pushed && slices.Equal(t.Owners, other.Owners) && slices.Equal(t.cached, other.cached)
}

// with returns the tag with name set, or removed if its digest is empty.
func (t Tag) with(name Name) Tag {
	if name.Origin == Pushed {
		return t.withPushed(name)
	}
	t.cached = slices.DeleteFunc(slices.Clone(t.cached), func(entry cachedDigest) bool {
		return entry.Mirror == name.Mirror
	})
	if name.Digest != "" {
		t.cached = append(t.cached, cachedDigest{Mirror: name.Mirror, Digest: name.Digest})
		slices.SortFunc(t.cached, func(a, b cachedDigest) int { return cmp.Compare(a.Mirror, b.Mirror) })
	}
	return t
}

func (t Tag) withPushed(name Name) Tag {
	if t.Pushed != name.Digest {
		t.Pushed = name.Digest
		t.Owners = nil
	}
	isNewOwner := name.Owner != "" && !slices.Contains(t.Owners, name.Owner)
	if isNewOwner && imageref.IsUpstream(name.Repo) {
		kept := t.Owners[max(0, len(t.Owners)+1-maxOwners):]
		t.Owners = append(slices.Clone(kept), name.Owner)
	}
	return t
}

// Tag returns what is stored under a tag: the zero Tag if nothing is.
func (s *Store) Tag(repo, tag string) (Tag, error) {
	return s.tags.get(tagKey{repo, tag}, s.loadTag)
}

// SetTag points a tag at a stored manifest.
func (s *Store) SetTag(name Name) error {
	defer s.change(name.Repo)()
	if _, err := s.Manifest(name.ref()); err != nil {
		return err
	}
	return s.setTag(name)
}

// Untag removes a tag's pushed digest or, if it has none, all its cached ones. It returns what it removed.
func (s *Store) Untag(repo, tag string) ([]Name, error) {
	defer s.change(repo)()
	key := tagKey{repo, tag}
	var removed []Name
	err := s.updateTag(key, func(old Tag) Tag {
		removed = old.names(key)
		if old.Pushed == "" {
			return Tag{}
		}
		removed = removed[:1]
		return Tag{cached: old.cached}
	})
	if err != nil {
		return nil, err
	}
	if len(removed) == 0 {
		return nil, ErrNotFound
	}
	return removed, nil
}

// setTag removes the name if its digest is empty.
func (s *Store) setTag(name Name) error {
	return s.updateTag(tagKey{name.Repo, name.Tag}, func(old Tag) Tag { return old.with(name) })
}

func (s *Store) removeName(name Name) error {
	name.Digest = ""
	return s.setTag(name)
}

// updateTag is the one way in which a tag changes.
func (s *Store) updateTag(key tagKey, change func(Tag) Tag) error {
	defer s.tagLocks.lock(key.repo + key.tag)()
	from, err := s.readTag(key)
	if err != nil {
		return err
	}
	to := change(from)
	if from.equal(to) {
		return nil
	}

	defer s.tags.forget(key)
	defer s.listings.forget(key.repo)
	if imageref.IsUpstream(key.repo) && from.Pushed != to.Pushed {
		defer s.standIns.forgetAll()
	}
	for _, name := range from.names(key) {
		if to.has(name.Digest) {
			continue
		}
		if err := s.release(Ref{key.repo, name.Digest}); err != nil {
			return err
		}
	}
	err = s.writeTag(key, to)
	if err != nil && !from.Exists() {
		_ = s.writeTag(key, from) // or its empty directory would be listed
	}
	return err
}
