// Package statedir owns the folder in which kreg keeps what it knows about this
// machine's registries, and the locks that let it run beside itself.
package statedir

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
)

// Variable is the environment variable that moves the folder.
const Variable = "KREG_STATE_DIR"

// Dir is the folder.
type Dir string

// Default returns the folder of the user who runs kreg. It may not exist yet.
func Default() (Dir, error) {
	if dir := os.Getenv(Variable); dir != "" {
		abs, err := filepath.Abs(dir)
		return Dir(abs), err
	}
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return Dir(filepath.Join(dir, "kreg")), nil
	}
	if dir := os.Getenv("LOCALAPPDATA"); runtime.GOOS == "windows" && dir != "" {
		return Dir(filepath.Join(dir, "kreg")), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("kreg has nowhere to keep its state (%w): set %s", err, Variable)
	}
	return Dir(filepath.Join(home, ".local", "share", "kreg")), nil
}

// Instance returns the folder of the registry on port.
func (d Dir) Instance(port int) string {
	return filepath.Join(string(d), strconv.Itoa(port))
}

// Lock waits until no other kreg holds the lock of that name.
func (d Dir) Lock(ctx context.Context, name string) (unlock func(), err error) {
	if d == "" {
		return nil, fmt.Errorf("kreg has nowhere to keep its state: set %s", Variable)
	}
	dir := filepath.Join(string(d), "locks")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("kreg cannot keep its state (%w): set %s to a folder that you can write", err, Variable)
	}
	lock := flock.New(filepath.Join(dir, name))
	if _, err := lock.TryLockContext(ctx, 25*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for another kreg to release %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// WriteFile replaces a file in one step, making its folder if need be.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, data, 0o644)
}
