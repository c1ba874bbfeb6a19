package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// formatVersion is the newest layout of the data directory that this build reads.
const formatVersion = 1

// The files that describe the data directory itself.
const (
	versionFile = "version"
	lockFile    = "lock"
	ownerFile   = "owner"
)

// directoryLock keeps other daemons out of the data directory.
type directoryLock struct {
	mu   sync.Mutex
	lock *flock.Flock // nil once the store is closed
	// file tells the locked file from a later one of the same name.
	file fs.FileInfo
}

// Close releases the data directory.
func (s *Store) Close() error {
	s.directory.mu.Lock()
	defer s.directory.mu.Unlock()
	lock := s.directory.lock
	if lock == nil {
		return nil
	}
	s.directory.lock = nil
	return lock.Close()
}

// Recover makes the data directory again if it has been deleted, and reports whether it was.
func (s *Store) Recover() (wasDeleted bool, err error) {
	s.directory.mu.Lock()
	defer s.directory.mu.Unlock()
	old := s.directory.lock
	if old == nil || !s.isLockGone() {
		return false, nil
	}
	s.forgetAll()
	if err := s.acquire(); err != nil {
		return true, fmt.Errorf("this kreg's data directory was deleted, and it cannot make a new one (%w); "+
			"run `kreg down` and then `kreg up`", err)
	}
	_ = old.Close() // its file is gone
	s.log.Warnf("the data directory %s was deleted, so the registry starts again empty", s.dir)
	return true, s.writeVersion()
}

func (s *Store) isLockGone() bool {
	current, err := os.Stat(s.StatePath(lockFile))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return !os.SameFile(current, s.directory.file)
}

// acquire locks the data directory, unless it is of a newer format.
func (s *Store) acquire() error {
	if err := s.checkVersion(); err != nil {
		return err
	}
	if err := os.MkdirAll(s.StatePath(""), dirMode); err != nil {
		return fmt.Errorf("data directory %s: %w", s.dir, err)
	}
	lock := flock.New(s.StatePath(lockFile), flock.SetPermissions(fileMode))
	locked, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("lock data directory %s: %w", s.dir, err)
	}
	if !locked {
		return fmt.Errorf("data directory %s is in use by another kreg (%s); "+
			"stop that one or choose another data directory", s.dir, s.owner())
	}
	file, err := os.Stat(lock.Path())
	if err != nil {
		_ = lock.Close() // the first error matters more
		return fmt.Errorf("lock data directory %s: %w", s.dir, err)
	}
	s.directory.lock = lock
	s.directory.file = file

	// The owner only improves the message above, and a full disk must not
	// keep stored images from being served.
	host, _ := os.Hostname()
	_ = os.WriteFile(s.StatePath(ownerFile), fmt.Appendf(nil, "process %d on %s", os.Getpid(), host), fileMode)
	return nil
}

func (s *Store) owner() string {
	text, _ := os.ReadFile(s.StatePath(ownerFile))
	if len(text) == 0 {
		return "an unknown process"
	}
	return string(text)
}

func (s *Store) checkVersion() error {
	path := s.StatePath(versionFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("data directory %s: %w", s.dir, err)
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || version < 1 {
		return fmt.Errorf("%s holds no format version; remove that file, unless a newer kreg has used this directory", path)
	}
	if version > formatVersion {
		return fmt.Errorf("data directory %s has format version %d and this kreg reads only up to %d; "+
			"upgrade kreg or choose another data directory", s.dir, version, formatVersion)
	}
	return nil
}

// writeVersion does nothing if there is one.
func (s *Store) writeVersion() error {
	path := s.StatePath(versionFile)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return s.writeFile(path, fmt.Appendf(nil, "%d\n", formatVersion), synced)
}
