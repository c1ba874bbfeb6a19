package store

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/opencontainers/go-digest"
)

// Origin says where content came from.
type Origin int

const (
	// Pushed content is the user's own.
	Pushed Origin = iota
	// Cached content is a copy of an upstream's. Its blobs may arrive later, or never.
	Cached
	// Pinned content is Cached content that stays only if a pin, or a tag that is set later, keeps it.
	Pinned
)

// touchEvery spares the disk when one manifest is read in a tight loop.
const touchEvery = 10 * time.Millisecond

// Manifest returns a manifest of ref.Repo.
func (s *Store) Manifest(ref Ref) (*Manifest, error) { return s.manifests.get(ref, s.loadManifest) }

func (s *Store) loadManifest(ref Ref) (*Manifest, error) {
	file, err := readLink(s.revisionPath(ref, "link"))
	if err != nil {
		return nil, err
	}
	m, err := s.readManifest(file, ref.Digest)
	if err != nil {
		return nil, err
	}
	m.standing, err = s.readStanding(ref)
	return m, err
}

// ClaimManifest is for a client that may go on to push an index without pushing
// this child of it. Prune spares the child until then. Call it before Manifest.
func (s *Store) ClaimManifest(ref Ref) {
	s.writes.RLock()
	defer s.writes.RUnlock()
	if _, err := s.Manifest(ref); err == nil {
		s.children.add(ref, askLifetime)
	}
}

// SharedManifest returns a manifest that is stored for any repository.
func (s *Store) SharedManifest(d digest.Digest) (*Manifest, error) {
	if info, err := os.Stat(s.blobPath(d)); err != nil || info.Size() > MaxManifestSize {
		return nil, ErrNotFound
	}
	return s.readManifest(d, d)
}

func (s *Store) readManifest(file, want digest.Digest) (*Manifest, error) {
	body, err := os.ReadFile(s.blobPath(file))
	if err != nil {
		return nil, notFound(err)
	}
	m, err := ParseManifest(body, want.Algorithm())
	if err == nil && m.Digest == want {
		m.file = file
		return m, nil
	}
	if file.Algorithm().FromBytes(body) != file {
		// Damaged on disk. While the file is there, a new push would not replace it.
		return nil, errors.Join(ErrNotFound, os.Remove(s.blobPath(file)))
	}
	if err == nil {
		return nil, ErrNotFound
	}
	return nil, fmt.Errorf("stored manifest %s: %w", want, err)
}

// Touch notes that m was just used, for Images and for eviction.
func (s *Store) Touch(repo string, m *Manifest) {
	now, last := time.Now(), m.touched.Load()
	if now.UnixNano()-last > int64(touchEvery) && m.touched.CompareAndSwap(last, now.UnixNano()) {
		_ = os.Chtimes(s.revisionPath(Ref{repo, m.Digest}, "link"), now, now) // a pull matters more than its date
	}
}
