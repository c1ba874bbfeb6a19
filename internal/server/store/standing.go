package store

import (
	"errors"
	"io/fs"
	"os"
)

// standing says why a manifest that no tag names is stored, and so whether Prune keeps it.
type standing string

const (
	// pushedByDigest is the default, so that Prune keeps what a stock registry stored.
	pushedByDigest standing = ""
	pulledByDigest standing = "pulled"
	// released marks a manifest that came with a tag, a pin or an index, and stays only as long as they do.
	released standing = "released"
	// replaced is released for a manifest of the user's own, such as an earlier build.
	replaced standing = "replaced"
)

// loose reports whether a manifest stays only while something refers to it.
func (s standing) loose() bool { return s == released || s == replaced }

// Pushed reports whether m is the user's own rather than a copy of an upstream's.
func (m *Manifest) Pushed() bool { return m.standing == pushedByDigest || m.standing == replaced }

// A standing is the name of an empty file beside the revision's link. Such a
// file needs no block, so names can still be removed when the disk is full.
func markedStandings() []standing { return []standing{pulledByDigest, released, replaced} }

func (s *Store) readStanding(ref Ref) (standing, error) {
	for _, mark := range markedStandings() {
		if _, err := os.Stat(s.revisionPath(ref, string(mark))); !errors.Is(err, fs.ErrNotExist) {
			return mark, err
		}
	}
	return pushedByDigest, nil
}

func (s *Store) writeStanding(ref Ref, to standing) error {
	defer s.manifests.forget(ref)
	if to != pushedByDigest {
		if err := os.WriteFile(s.revisionPath(ref, string(to)), nil, fileMode); err != nil {
			return err
		}
	}
	for _, mark := range markedStandings() {
		if mark == to {
			continue
		}
		if err := removeFile(s.revisionPath(ref, string(mark))); err != nil {
			return err
		}
	}
	return nil
}

// setStanding is for a manifest that was just stored. One that was pushed with a
// tag is released only when the tag lets go of it, which saves every push a file.
func (s *Store) setStanding(ref Ref, origin Origin, isNew, tagged bool) error {
	// An earlier build that an upstream turns out to have is that upstream's from now on.
	if !isNew && origin != Pushed {
		current, err := s.readStanding(ref)
		if err != nil {
			return err
		}
		isNew = current == replaced
	}
	switch {
	case isNew && (origin == Pinned || origin == Cached && tagged):
		return s.writeStanding(ref, released)
	case origin == Pinned || tagged:
		return nil
	case origin == Cached:
		return s.writeStanding(ref, pulledByDigest)
	case !isNew:
		return s.writeStanding(ref, pushedByDigest)
	}
	return nil
}

func (s *Store) release(ref Ref) error {
	if ref.Digest == "" {
		return nil
	}
	if _, err := readLink(s.revisionPath(ref, "link")); err != nil {
		return allowMissing(err)
	}
	switch current, err := s.readStanding(ref); {
	case err != nil || current.loose():
		return err
	case current == pushedByDigest:
		return s.writeStanding(ref, replaced)
	}
	return s.writeStanding(ref, released)
}

// KeepPulled makes Prune keep a cached manifest that outlived its tag, now that it is asked for by digest.
func (s *Store) KeepPulled(repo string, m *Manifest) error {
	if m.standing != released {
		return nil
	}
	defer s.change(repo)()
	return s.writeStanding(Ref{repo, m.Digest}, pulledByDigest)
}
