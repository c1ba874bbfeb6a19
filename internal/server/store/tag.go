package store

import (
	"encoding/json"
	"hash/crc32"
	"os"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Tag is what is stored under one tag. Under an upstream's name it can have both digests.
type Tag struct {
	Pushed digest.Digest
	Cached digest.Digest
}

// Name gives a tag its digest of one origin, Pushed or Cached.
type Name struct {
	Repo   string        `json:"repository"`
	Tag    string        `json:"tag"`
	Digest digest.Digest `json:"digest"`
	Origin Origin        `json:"origin"`
}

func (t Tag) with(d digest.Digest, origin Origin) Tag {
	if origin == Pushed {
		t.Pushed = d
	} else {
		t.Cached = d
	}
	return t
}

// cachedTag is the content of a tag's cachedFile. distribution's own link
// always holds the digest that wins, so that a stock registry serves it.
type cachedTag struct {
	Digest digest.Digest `json:"digest"`
	// Hidden says that the link is a pushed image rather than a copy of Digest.
	Hidden bool `json:"hidden,omitempty"`
}

type tagKey struct{ repo, tag string }

// tagLocks keeps the two files of a tag consistent for readers and writers.
type tagLocks [64]sync.Mutex

func (l *tagLocks) lock(key tagKey) (unlock func()) {
	mu := &l[crc32.ChecksumIEEE([]byte(key.repo+key.tag))%uint32(len(l))]
	mu.Lock()
	return mu.Unlock
}

// Tag returns what is stored under a tag: the zero Tag if nothing is.
func (s *Store) Tag(repo, tag string) (Tag, error) {
	return s.tags.get(tagKey{repo, tag}, s.loadTag)
}

func (s *Store) loadTag(key tagKey) (Tag, error) {
	defer s.tagLocks.lock(key)()
	return s.readTag(key)
}

func (s *Store) readTag(key tagKey) (Tag, error) {
	link, err := readLink(s.tagPath(key.repo, key.tag, "current/link"))
	if allowMissing(err) != nil {
		return Tag{}, err
	}
	data, err := os.ReadFile(s.tagPath(key.repo, key.tag, cachedFile))
	if err != nil {
		return Tag{Pushed: link}, allowMissing(notFound(err))
	}
	// A torn file leaves the tag missing, and never turns a cached image into a stand-in.
	var cached cachedTag
	_ = json.Unmarshal(data, &cached)
	var tag Tag
	tag.Cached, _ = ParseDigest(string(cached.Digest))
	if cached.Hidden {
		tag.Pushed = link
	}
	return tag, nil
}

// SetTag points a tag at a stored manifest.
func (s *Store) SetTag(name Name) error {
	defer s.change(name.Repo)()
	if _, err := s.Manifest(Ref{name.Repo, name.Digest}); err != nil {
		return err
	}
	return s.setTag(name)
}

// Untag removes a tag's pushed digest or, if it has none, its cached one. It returns what it removed.
func (s *Store) Untag(repo, tag string) (Name, error) {
	defer s.change(repo)()
	key := tagKey{repo, tag}
	defer s.tagLocks.lock(key)()
	old, err := s.readTag(key)
	if err != nil {
		return Name{}, err
	}
	removed := Name{Repo: repo, Tag: tag, Digest: old.Pushed, Origin: Pushed}
	if old.Pushed == "" {
		removed.Digest, removed.Origin = old.Cached, Cached
	}
	if removed.Digest == "" {
		return Name{}, ErrNotFound
	}
	return removed, s.writeTag(key, old, old.with("", removed.Origin))
}

// setTag removes the name if its digest is empty.
func (s *Store) setTag(name Name) error {
	key := tagKey{name.Repo, name.Tag}
	defer s.tagLocks.lock(key)()
	old, err := s.readTag(key)
	if err != nil {
		return err
	}
	return s.writeTag(key, old, old.with(name.Digest, name.Origin))
}

func (s *Store) writeTag(key tagKey, from, to Tag) error {
	if from == to {
		return nil
	}
	defer s.tags.forget(key)
	defer s.listings.forget(key.repo)
	if imageref.IsUpstream(key.repo) && from.Pushed != to.Pushed {
		defer s.standIns.forgetAll()
	}
	for _, d := range []digest.Digest{from.Pushed, from.Cached} {
		if d != to.Pushed && d != to.Cached {
			if err := s.release(Ref{key.repo, d}); err != nil {
				return err
			}
		}
	}
	err := s.writeTagFiles(key, to)
	if err != nil && from == (Tag{}) {
		_ = s.writeTagFiles(key, from) // or its empty directory would be listed
	}
	return err
}

// writeTagFiles leaves out distribution's index of the tag's past digests,
// which nothing reads and which is more than half of a tag's files.
func (s *Store) writeTagFiles(key tagKey, to Tag) error {
	link := s.tagPath(key.repo, key.tag, "current/link")
	// The order of each pair of steps keeps a crash between them from making a stand-in.
	switch {
	case to.Pushed != "":
		if err := s.writeLink(link, to.Pushed); err != nil {
			return err
		}
		return s.writeCached(key, to)
	case to.Cached != "":
		if err := s.writeCached(key, to); err != nil {
			return err
		}
		return s.writeLink(link, to.Cached)
	default:
		if err := removeFile(link); err != nil {
			return err
		}
		return os.RemoveAll(s.tagPath(key.repo, key.tag, ""))
	}
}

func (s *Store) writeCached(key tagKey, tag Tag) error {
	path := s.tagPath(key.repo, key.tag, cachedFile)
	// A stand-in always has the file, so that it still wins when one data directory
	// is copied over another, as on the move from a process to a container.
	if tag.Cached == "" && !imageref.IsUpstream(key.repo) {
		return removeFile(path)
	}
	data, err := json.Marshal(cachedTag{Digest: tag.Cached, Hidden: tag.Pushed != ""})
	if err != nil {
		return err
	}
	return s.writeFile(path, data, fileMode, unsynced)
}
