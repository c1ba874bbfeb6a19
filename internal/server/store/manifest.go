package store

import (
	"errors"
	"fmt"
	"os"
	"slices"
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
	file, err := readLink(s.revisionPath(ref, linkFile))
	if err != nil {
		return nil, err
	}
	m, err := s.readManifest(file, ref.Digest)
	if err != nil {
		return nil, err
	}
	m.retention, err = s.readRetention(ref)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// IsOnDisk reports whether a manifest that may have come from memory can also
// be read from the disk. If not, it is no longer served.
func (s *Store) IsOnDisk(ref Ref) bool {
	_, err := s.loadManifest(ref)
	if errors.Is(err, ErrNotFound) {
		s.forgetAll()
		return false
	}
	return true
}

// ClaimManifest is for a client that may go on to push an index without pushing
// this child of it. Prune spares the child until then. Call it before Manifest.
func (s *Store) ClaimManifest(ref Ref) {
	s.writes.RLock()
	defer s.writes.RUnlock()
	if _, err := s.Manifest(ref); err == nil {
		s.childClaims.add(ref, askLifetime)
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
	m, parseErr := ParseManifest(body, want.Algorithm())
	if parseErr == nil && m.Digest == want {
		m.file = file
		return m, nil
	}
	if err := s.verifyFile(file); err != nil {
		return nil, err
	}
	if parseErr != nil {
		return nil, fmt.Errorf("stored manifest %s: %w", want, parseErr)
	}
	return nil, ErrNotFound
}

// Touch notes that m was just used, for Images and for eviction.
func (s *Store) Touch(repo string, m *Manifest) {
	now := time.Now()
	last := m.touched.Load()
	if now.UnixNano()-last > int64(touchEvery) && m.touched.CompareAndSwap(last, now.UnixNano()) {
		_ = os.Chtimes(s.revisionPath(Ref{repo, m.Digest}, linkFile), now, now) // a pull matters more than its date
	}
}

// DeclaredSize returns the size that the manifests of ref.Repo give a blob, or -1.
// It looks only at those in memory, which is where one is that a client has just read.
func (s *Store) DeclaredSize(ref Ref) int64 {
	size := int64(-1)
	manifests := s.manifests.values(func(key Ref, m *Manifest) bool {
		return key.Repo == ref.Repo && slices.Contains(m.Blobs, ref.Digest)
	})
	for _, m := range manifests {
		for _, blob := range blobsOf(m.Parsed()) {
			// Zero may mean that the size was left out.
			if blob.Size > 0 && DigestOf(blob) == ref.Digest {
				size = max(size, blob.Size)
			}
		}
	}
	return size
}
