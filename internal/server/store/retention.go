package store

import (
	"errors"
	"io/fs"
	"os"
)

// retention says why a manifest that no tag names is stored, and so whether Prune keeps it.
//
// It is the name of an empty file beside the revision's link. Such a file needs
// no block, so names can still be removed when the disk is full.
type retention string

const (
	// pushedByDigest is the default, so that Prune keeps what a stock registry stored.
	pushedByDigest retention = ""
	pulledByDigest retention = "pulled"
	// released marks a manifest that came with a tag, a pin or an index, and stays only as long as they do.
	released retention = "released"
	// replaced is released for a manifest of the user's own, such as an earlier build.
	replaced retention = "replaced"
)

// needsReference reports whether a manifest stays only while something refers to it.
func (r retention) needsReference() bool { return r == released || r == replaced }

// Pushed reports whether m is the user's own rather than a copy of an upstream's.
func (m *Manifest) Pushed() bool { return m.retention == pushedByDigest || m.retention == replaced }

func retentionMarks() []retention { return []retention{pulledByDigest, released, replaced} }

func (s *Store) readRetention(ref Ref) (retention, error) {
	for _, mark := range retentionMarks() {
		if _, err := os.Stat(s.revisionPath(ref, string(mark))); !errors.Is(err, fs.ErrNotExist) {
			return mark, err
		}
	}
	return pushedByDigest, nil
}

func (s *Store) writeRetention(ref Ref, to retention) error {
	defer s.manifests.forget(ref)
	if to != pushedByDigest {
		if err := os.WriteFile(s.revisionPath(ref, string(to)), nil, fileMode); err != nil {
			return err
		}
	}
	for _, mark := range retentionMarks() {
		if mark == to {
			continue
		}
		if err := removeFile(s.revisionPath(ref, string(mark))); err != nil {
			return err
		}
	}
	return nil
}

// retain is for a manifest that was just stored under name. One that was pushed with
// a tag is released only when the tag lets go of it, which saves every push a file.
func (s *Store) retain(name Name, isNew bool) error {
	ref := name.ref()
	if name.Origin == Pushed {
		if isNew || name.Tag != "" {
			return nil
		}
		return s.writeRetention(ref, pushedByDigest)
	}
	if name.Origin == Cached && name.Tag == "" {
		return s.writeRetention(ref, pulledByDigest)
	}
	if !isNew {
		// An earlier build that an upstream turns out to have is that upstream's from now on.
		current, err := s.readRetention(ref)
		if err != nil {
			return err
		}
		if current != replaced {
			return nil
		}
	}
	return s.writeRetention(ref, released)
}

// release lets Prune free a manifest once nothing refers to it.
func (s *Store) release(ref Ref) error {
	if _, err := readLink(s.revisionPath(ref, linkFile)); err != nil {
		return allowMissing(err)
	}
	current, err := s.readRetention(ref)
	if err != nil {
		return err
	}
	switch current {
	case pushedByDigest:
		return s.writeRetention(ref, replaced)
	case pulledByDigest:
		return s.writeRetention(ref, released)
	default:
		return nil
	}
}

// KeepPulled makes Prune keep a cached manifest that outlived its tag, now that it is asked for by digest.
func (s *Store) KeepPulled(repo string, m *Manifest) error {
	if m.retention != released {
		return nil
	}
	defer s.change(repo)()
	return s.writeRetention(Ref{repo, m.Digest}, pulledByDigest)
}
