package store

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/opencontainers/go-digest"
)

const (
	dirMode     = 0o755
	fileMode    = 0o644
	privateMode = 0o600
)

// Flags that open a file. O_NONBLOCK means nothing to a regular one, but without it
// Go spends four system calls on setting it and taking it back.
const (
	readFlags   = os.O_RDONLY | syscall.O_NONBLOCK
	createFlags = os.O_RDWR | os.O_CREATE | os.O_EXCL | syscall.O_NONBLOCK
)

// maxLink is more than the length of any digest.
const maxLink = 256

// durability says whether a file must reach the disk before it gets its name.
type durability bool

const (
	synced   durability = true
	unsynced durability = false
)

// makeDir is os.MkdirAll without the stat of each level.
func makeDir(dir string) error {
	err := os.Mkdir(dir, dirMode)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
		err = os.Mkdir(dir, dirMode)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// createIn makes a file with a random name in dir, and dir if it is missing.
func createIn(dir string, mode fs.FileMode) (*os.File, error) {
	path := filepath.Join(dir, "."+rand.Text())
	f, err := os.OpenFile(path, createFlags, mode)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if err := makeDir(dir); err != nil {
		return nil, err
	}
	return os.OpenFile(path, createFlags, mode)
}

// writeFile replaces path in one step, so that no reader sees part of data.
func (l layout) writeFile(path string, data []byte, sync durability) error {
	return l.replaceFile(path, fileMode, sync, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// replaceFile is writeFile for content that fill writes.
func (l layout) replaceFile(path string, mode fs.FileMode, sync durability, fill func(io.Writer) error) error {
	// Links are many and tiny. Made in place, they queue neither for the
	// temporary directory nor for the kernel's one lock on renames between directories.
	dir := filepath.Dir(path)
	if sync {
		dir = l.tempDir()
	}
	f, err := createIn(dir, mode)
	if err != nil {
		return err
	}
	err = fillAndClose(f, sync, fill)
	if err == nil && sync {
		err = makeDir(filepath.Dir(path))
	}
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name()) // the first error matters more
	}
	return err
}

func fillAndClose(f *os.File, sync durability, fill func(io.Writer) error) error {
	err := fill(f)
	if err == nil && sync {
		err = f.Sync()
	}
	closeErr := f.Close()
	return errors.Join(err, closeErr)
}

// readLink returns the digest in a link file. Links are not synced, so a power
// cut can tear one; a torn link counts as missing.
func readLink(path string) (digest.Digest, error) {
	f, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return "", notFound(err)
	}
	defer f.Close()
	var text [maxLink]byte
	n, err := f.Read(text[:])
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	d, err := ParseDigest(string(text[:n]))
	if err != nil {
		return "", ErrNotFound
	}
	return d, nil
}

func (l layout) writeLink(path string, d digest.Digest) error {
	if current, err := readLink(path); err == nil && current == d {
		return nil
	}
	return l.writeFile(path, []byte(d), unsynced)
}

func removeFile(path string) error { return allowMissing(notFound(os.Remove(path))) }

// listDir returns the sorted names in dir; a missing dir has none.
func listDir(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, allowMissing(notFound(err))
}

func algorithms() []string { return []string{"sha256", "sha512"} }

// listDigests returns the digests spelled by the entries dir/ALGORITHM/HEX.
func listDigests(dir string) ([]digest.Digest, error) {
	var digests []digest.Digest
	for _, algorithm := range algorithms() {
		names, err := listDir(filepath.Join(dir, algorithm))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if d, err := ParseDigest(algorithm + ":" + name); err == nil {
				digests = append(digests, d)
			}
		}
	}
	return digests, nil
}

func notFound(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return ErrNotFound
	}
	return err
}

func allowMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
