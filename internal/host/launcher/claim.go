package launcher

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/kreg-dev/kreg/internal/host/statedir"
)

// BackgroundCommand is the hidden command of a background process. Its
// arguments are a path for [Background], and then a `serve` command line.
const BackgroundCommand = "background"

// watchInterval is how often a background process looks for its lock file.
const watchInterval = 200 * time.Millisecond

// claim is what a background process writes about itself.
type claim struct {
	PID   int   `json:"pid"`
	Build build `json:"build"`
	// Proxy is a hash of its proxy settings, which may hold a password.
	Proxy string `json:"proxy,omitempty"`
}

// Background runs serve as the registry whose claim is at path. Beside the claim
// it holds a lock, which ends with the process, so that a process ID that has
// been given to another program since is never signalled.
//
// serve's context ends when the lock file is gone, as when the state folder is
// deleted, because no command could find or stop the process after that.
func Background(ctx context.Context, path string, serve func(context.Context) error) error {
	lock := flock.New(lockPath(path))
	// Another kreg holds the lock for an instant whenever it checks on it.
	locking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(locking, 5*time.Millisecond); err != nil {
		return fmt.Errorf("another registry holds %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	held, err := os.Stat(lock.Path())
	if err != nil {
		return err
	}
	if err := writeClaim(path); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		awaitRemoval(ctx, lock.Path(), held)
		stop()
	}()
	return serve(ctx)
}

// awaitRemoval returns when path no longer names file, or ctx ends.
func awaitRemoval(ctx context.Context, path string, file os.FileInfo) {
	for sleep(ctx, watchInterval) == nil {
		now, err := os.Stat(path)
		replaced := err == nil && !os.SameFile(now, file)
		if replaced || os.IsNotExist(err) {
			return
		}
	}
}

func lockPath(claimPath string) string { return claimPath + ".lock" }

// isLocked reports whether a process holds the lock at path.
func isLocked(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func writeClaim(path string) error {
	text, err := json.Marshal(claim{PID: os.Getpid(), Build: ownBuild(), Proxy: proxyHash()})
	if err != nil {
		return err
	}
	return statedir.WriteFile(path, text)
}

func readClaim(path string) (claim, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return claim{}, err
	}
	var c claim
	if err := json.Unmarshal(text, &c); err != nil {
		return claim{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	// A signal to such a number would go to a whole group of processes.
	if c.PID <= 0 {
		return claim{}, fmt.Errorf("%s is damaged: it has no process ID", path)
	}
	return c, nil
}
