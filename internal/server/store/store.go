// Package store keeps blobs, manifests and tags in distribution's on-disk
// layout. distribution validates and writes manifests; this package adds
// streaming blob writes, reads from memory, cached tags, checks and clean-up.
//
// Callers pass only names that CheckRepository, CheckTag and ParseDigest
// accept, which is what keeps every path inside the data directory.
package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/distribution/distribution/v3"
	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	"github.com/sirupsen/logrus"
)

// ErrNotFound reports a blob, manifest, tag or repository that is not stored.
var ErrNotFound = errors.New("not stored")

// Store is one open data directory. It is safe for concurrent use.
type Store struct {
	layout
	log       logrus.FieldLogger
	directory directoryLock
	registry  distribution.Namespace

	// writes is held shared by every change, and exclusively by the changes
	// that must see none half done: a sweep, a deletion, a batch of names.
	writes sync.RWMutex
	// tagLocks keep the two files of a tag consistent for readers and writers.
	tagLocks keyLocks
	// fileLocks keep the removal of a damaged blob from hitting its replacement.
	fileLocks   keyLocks
	blobClaims  *claims
	childClaims *claims // on the manifests that an index is about to list
	pruning     sync.Mutex
	sweeps      atomic.Uint64 // odd during a sweep
	changed     changeLog
	checks      checks

	blobs     *memo[Ref, Blob]
	manifests *memo[Ref, *Manifest]
	tags      *memo[tagKey, Tag]
	listings  *memo[string, []string]
	standIns  *memo[struct{}, []Name]
	buffers   sync.Pool
}

// Open locks dir, creating it if needed. It reads none of the stored images.
func Open(dir string, log logrus.FieldLogger) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		layout:      layout{dir: dir},
		log:         log,
		blobClaims:  newClaims(),
		childClaims: newClaims(),
		checks:      checks{byFile: map[digest.Digest]*check{}},
		blobs:       newMemo[Ref](512<<10, func(Blob) int { return 0 }),
		manifests:   newMemo[Ref](2<<20, (*Manifest).footprint),
		tags:        newMemo[tagKey](1<<20, func(Tag) int { return 0 }),
		listings:    newMemo[string](1<<20, func(names []string) int { return 48 * len(names) }),
		standIns:    newMemo[struct{}](2<<20, func(names []Name) int { return 200 * len(names) }),
	}
	s.buffers.New = func() any { return new(buffer) }

	if err := s.acquire(); err != nil {
		return nil, err
	}
	if err := s.prepare(); err != nil {
		_ = s.Close() // the first error matters more
		return nil, fmt.Errorf("data directory %s: %w", dir, err)
	}
	return s, nil
}

func (s *Store) prepare() error {
	// No transfer outlives its daemon, so whatever is here was abandoned.
	if err := os.RemoveAll(s.tempDir()); err != nil {
		return err
	}
	if err := s.writeVersion(); err != nil {
		return err
	}
	registry, err := storage.NewRegistry(context.Background(), driver{s.layout}, storage.EnableDelete)
	if err != nil {
		return err
	}
	s.registry = registry
	return s.finishBatch()
}

func (s *Store) repository(ctx context.Context, repo string) (distribution.Repository, error) {
	named, err := reference.WithName(repo)
	if err != nil {
		return nil, err
	}
	return s.registry.Repository(ctx, named)
}

// change holds off sweeps while repo changes. The caller calls the result when done.
func (s *Store) change(repo string) (done func()) {
	s.writes.RLock()
	return func() {
		s.changed.add(repo)
		s.writes.RUnlock()
	}
}

// forgetAll is for when the disk has changed behind the store's back.
func (s *Store) forgetAll() {
	s.blobs.forgetAll()
	s.manifests.forgetAll()
	s.tags.forgetAll()
	s.listings.forgetAll()
	s.standIns.forgetAll()
}
