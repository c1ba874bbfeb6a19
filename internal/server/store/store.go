// Package store keeps blobs, manifests and tags in distribution's on-disk
// layout. distribution validates and writes manifests; this package adds
// streaming blob writes, reads from memory, cached tags and clean-up.
//
// Callers pass only names that CheckRepository, CheckTag and ParseDigest
// accept, which is what keeps every path inside the data directory.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/distribution/distribution/v3"
	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/distribution/reference"
	"github.com/gofrs/flock"
	"github.com/sirupsen/logrus"
)

// formatVersion is the newest layout of the data directory that this build reads.
const formatVersion = 1

// ErrNotFound reports a blob, manifest, tag or repository that is not stored.
var ErrNotFound = errors.New("not stored")

// Store is one open data directory. It is safe for concurrent use.
type Store struct {
	layout
	log      logrus.FieldLogger
	lock     *flock.Flock
	registry distribution.Namespace

	// writes is held shared by every change, and exclusively by the changes
	// that must see none half done: a sweep, a deletion, a batch of names.
	writes   sync.RWMutex
	tagLocks tagLocks
	claims   *claims
	children *claims // on the manifests that an index is about to list
	pruning  sync.Mutex
	changed  changeLog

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
		layout:    layout{dir: dir},
		log:       log,
		claims:    newClaims(),
		children:  newClaims(),
		blobs:     newMemo[Ref](512<<10, func(Blob) int { return 0 }),
		manifests: newMemo[Ref](2<<20, (*Manifest).footprint),
		tags:      newMemo[tagKey](1<<20, func(Tag) int { return 0 }),
		listings:  newMemo[string](1<<20, func(names []string) int { return 48 * len(names) }),
		standIns:  newMemo[struct{}](2<<20, func(names []Name) int { return 200 * len(names) }),
	}
	s.buffers.New = func() any { return new(buffer) }

	versioned, err := s.checkVersion()
	if err != nil {
		return nil, err
	}
	if err := s.acquire(); err != nil {
		return nil, err
	}
	if err := s.prepare(versioned); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", dir, err), s.Close())
	}
	return s, nil
}

// Close releases the data directory.
func (s *Store) Close() error { return s.lock.Close() }

func (s *Store) checkVersion() (found bool, err error) {
	path := s.StatePath("version")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("data directory %s: %w", s.dir, err)
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || version < 1 {
		return false, fmt.Errorf("%s holds no format version; restore it or choose another data directory", path)
	}
	if version > formatVersion {
		return false, fmt.Errorf("data directory %s has format version %d and this kreg reads only up to %d; upgrade kreg or choose another data directory",
			s.dir, version, formatVersion)
	}
	return true, nil
}

func (s *Store) acquire() error {
	if err := os.MkdirAll(s.StatePath(""), dirMode); err != nil {
		return fmt.Errorf("data directory %s: %w", s.dir, err)
	}
	s.lock = flock.New(s.StatePath("lock"), flock.SetPermissions(fileMode))
	locked, err := s.lock.TryLock()
	if err != nil {
		return fmt.Errorf("lock data directory %s: %w", s.dir, err)
	}
	if !locked {
		owner, err := os.ReadFile(s.StatePath("owner"))
		if err != nil || len(owner) == 0 {
			owner = []byte("an unknown process")
		}
		return fmt.Errorf("data directory %s is in use by another kreg (%s); stop that one or choose another data directory", s.dir, owner)
	}
	// The owner only improves the message above, and a full disk must not
	// keep stored images from being served.
	host, _ := os.Hostname()
	_ = os.WriteFile(s.StatePath("owner"), fmt.Appendf(nil, "process %d on %s", os.Getpid(), host), fileMode)
	return nil
}

func (s *Store) prepare(versioned bool) error {
	// No transfer outlives its daemon, so whatever is here was abandoned.
	if err := os.RemoveAll(s.tempDir()); err != nil {
		return err
	}
	if !versioned {
		if err := s.writeFile(s.StatePath("version"), fmt.Appendf(nil, "%d\n", formatVersion), synced); err != nil {
			return err
		}
	}
	var err error
	if s.registry, err = storage.NewRegistry(context.Background(), driver{s.layout}, storage.EnableDelete); err != nil {
		return err
	}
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
