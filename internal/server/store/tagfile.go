package store

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// tagFile is the content of a tag's cachedFile. distribution's own link
// always holds the digest that wins, so that a stock registry serves it.
type tagFile struct {
	// Digest is the one of NoMirror.
	Digest  digest.Digest  `json:"digest"`
	Mirrors []cachedDigest `json:"mirrors,omitempty"`
	// Hidden says that the link is a pushed image rather than a cached one.
	Hidden bool     `json:"hidden,omitempty"`
	Owners []string `json:"owners,omitempty"`
}

type tagKey struct{ repo, tag string }

func (s *Store) loadTag(key tagKey) (Tag, error) {
	defer s.tagLocks.lock(key.repo + key.tag)()
	return s.readTag(key)
}

func (s *Store) readTag(key tagKey) (Tag, error) {
	link, err := readLink(s.tagPath(key.repo, key.tag, currentLink))
	if allowMissing(err) != nil {
		return Tag{}, err
	}
	data, err := os.ReadFile(s.tagPath(key.repo, key.tag, cachedFile))
	if err != nil {
		return Tag{Pushed: link}, allowMissing(notFound(err))
	}

	// A torn file leaves the tag missing, and never turns a cached image into a stand-in.
	var file tagFile
	_ = json.Unmarshal(data, &file)
	var tag Tag
	for _, entry := range slices.Insert(file.Mirrors, 0, cachedDigest{Mirror: NoMirror, Digest: file.Digest}) {
		if isDigest(string(entry.Digest)) {
			tag.cached = append(tag.cached, entry)
		}
	}
	if file.Hidden {
		tag.Pushed = link
		tag.Owners = file.Owners
	}
	return tag, nil
}

// writeTag leaves out distribution's index of the tag's past digests,
// which nothing reads and which is more than half of a tag's files.
func (s *Store) writeTag(key tagKey, tag Tag) error {
	link := s.tagPath(key.repo, key.tag, currentLink)
	// The order of each pair of steps keeps a crash between them from making a stand-in.
	switch {
	case tag.Pushed != "":
		if err := s.writeLink(link, tag.Pushed); err != nil {
			return err
		}
		return s.writeTagFile(key, tag)
	case len(tag.cached) > 0:
		if err := s.writeTagFile(key, tag); err != nil {
			return err
		}
		return s.writeLink(link, tag.cached[0].Digest)
	default:
		if err := removeFile(link); err != nil {
			return err
		}
		return os.RemoveAll(s.tagPath(key.repo, key.tag, ""))
	}
}

func (s *Store) writeTagFile(key tagKey, tag Tag) error {
	path := s.tagPath(key.repo, key.tag, cachedFile)
	// A stand-in always has the file, so that it still wins when one data directory
	// is copied over another, as on the move from a process to a container.
	if len(tag.cached) == 0 && !imageref.IsUpstream(key.repo) {
		return removeFile(path)
	}
	file := tagFile{Digest: tag.Cached(NoMirror), Mirrors: tag.cached, Hidden: tag.Pushed != "", Owners: tag.Owners}
	if file.Digest != "" {
		file.Mirrors = tag.cached[1:]
	}
	data, err := json.Marshal(file)
	if err != nil {
		return err
	}
	return s.writeFile(path, data, unsynced)
}
