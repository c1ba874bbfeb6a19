package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
)

const (
	// checkLifetime is how long a blob's hash is believed while its file looks unchanged.
	checkLifetime = time.Hour
	// statEvery spares the disk when one blob is asked for by HEAD in a tight loop.
	statEvery = 10 * time.Millisecond
	// smallBlob is a size that is hashed in a few milliseconds.
	smallBlob = 4 << 20
	// maxChecks bounds the hashes that are remembered. Forgetting one costs another.
	maxChecks = 2048
)

// errDamaged reports a file that did not match its digest, and is gone.
var errDamaged = fmt.Errorf("%w, since it was damaged and has been removed", ErrNotFound)

// check is one hashing of a blob's file, shared by all who read it.
type check struct {
	size     int64
	modified time.Time
	started  time.Time
	// confirmed is when the file was last seen unchanged, as time since started.
	confirmed atomic.Int64

	done chan struct{}
	err  error // set before done is closed
}

func newCheck(info fs.FileInfo) *check {
	return &check{size: info.Size(), modified: info.ModTime(), started: time.Now(), done: make(chan struct{})}
}

func (c *check) covers(info fs.FileInfo) bool {
	return c.size == info.Size() && c.modified.Equal(info.ModTime()) && time.Since(c.started) < checkLifetime
}

func (c *check) wait() error {
	<-c.done
	return c.err
}

// checks remembers which blobs have been hashed since the daemon started.
type checks struct {
	mu     sync.Mutex
	byFile map[digest.Digest]*check
}

// begin returns the check that covers a file. If it is new, the caller must finish it.
func (all *checks) begin(d digest.Digest, info fs.FileInfo) (c *check, isNew bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if known := all.byFile[d]; known != nil && known.covers(info) {
		known.confirmed.Store(int64(time.Since(known.started)))
		return known, false
	}
	if len(all.byFile) >= maxChecks {
		maps.DeleteFunc(all.byFile, func(_ digest.Digest, c *check) bool { return c.size <= smallBlob })
	}
	if len(all.byFile) >= maxChecks {
		clear(all.byFile)
	}
	c = newCheck(info)
	all.byFile[d] = c
	return c, true
}

// recent returns the check of a file that was seen unchanged a moment ago, or nil.
func (all *checks) recent(d digest.Digest) *check {
	all.mu.Lock()
	defer all.mu.Unlock()
	known := all.byFile[d]
	if known == nil || time.Since(known.started)-time.Duration(known.confirmed.Load()) > statEvery {
		return nil
	}
	return known
}

func (all *checks) forget(d digest.Digest) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byFile, d)
}

// checkFile starts to hash a blob's file, unless that has been done.
func (s *Store) checkFile(d digest.Digest, info fs.FileInfo) *check {
	c, isNew := s.checks.begin(d, info)
	if isNew {
		go func() {
			defer close(c.done)
			c.err = s.verifyFile(d)
			if c.err != nil {
				s.checks.forget(d)
			}
		}()
	}
	return c
}

// trustFile notes that a large file was hashed as it was written.
func (s *Store) trustFile(d digest.Digest) {
	s.checks.forget(d)
	info, err := os.Stat(s.blobPath(d))
	if err != nil || info.Size() <= smallBlob {
		return
	}
	if c, isNew := s.checks.begin(d, info); isNew {
		close(c.done)
	}
}

// awaitCheck returns once a blob's file is known to be sound.
func (s *Store) awaitCheck(d digest.Digest) error {
	if c := s.checks.recent(d); c != nil {
		return c.wait()
	}
	info, err := os.Stat(s.blobPath(d))
	if err != nil {
		return s.vanished(err)
	}
	return s.checkFile(d, info).wait()
}

// vanished is for the error of opening a file that the memos said was there.
func (s *Store) vanished(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		s.forgetAll()
	}
	return notFound(err)
}

// verifyFile hashes the file of a blob or a manifest, and removes it if it is damaged.
// While it is there, no client would upload it and the cache would not fetch it.
func (s *Store) verifyFile(d digest.Digest) error {
	path := s.blobPath(d)
	hashed, sound, err := hashFile(path, d)
	if err != nil {
		return notFound(err)
	}
	if sound {
		return nil
	}

	defer s.fileLocks.lock(string(d))()
	current, err := os.Stat(path)
	if err != nil {
		return errDamaged
	}
	if !os.SameFile(hashed, current) {
		return errDamaged // and an upload has replaced it meanwhile
	}
	defer s.forgetAll()
	defer s.checks.forget(d)
	if err := os.Remove(path); err != nil {
		return fmt.Errorf("%s is damaged, and cannot be removed: %w", d, err)
	}
	s.log.Warnf("removed %s, which was damaged on disk; an upstream's is fetched again, and "+
		"`kreg doctor --verify` lists the images that must be loaded or pushed again", d)
	return errDamaged
}

// hashFile reports whether a file has the digest d. One that the disk cannot read back does not.
func hashFile(path string, d digest.Digest) (info fs.FileInfo, sound bool, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, false, err
	}
	defer f.Close()
	info, err = f.Stat()
	if err != nil {
		return nil, false, err
	}
	verifier := d.Verifier()
	_, err = io.Copy(verifier, io.LimitReader(f, info.Size()))
	if err != nil && !isBadSector(err) {
		return nil, false, err
	}
	return info, err == nil && verifier.Verified(), nil
}
