package store

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

const (
	dirMode  = 0o755
	fileMode = 0o644
)

// durability says whether a file must reach the disk before it gets its name.
type durability bool

const (
	synced   durability = true
	unsynced durability = false
)

// inDir runs create, making dir first only if create finds it missing.
func inDir(dir string, create func() error) error {
	err := create()
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(dir); err != nil {
		return err
	}
	return create()
}

// makeDir is os.MkdirAll without the stat of each level.
func makeDir(dir string) error {
	err := os.Mkdir(dir, dirMode)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeDir(parent); err == nil {
			err = os.Mkdir(dir, dirMode)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (l layout) createTemp(mode fs.FileMode) (f *os.File, err error) {
	err = inDir(l.tempDir(), func() error {
		f, err = os.OpenFile(filepath.Join(l.tempDir(), rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
		return err
	})
	return f, err
}

func moveFile(from, to string) error {
	if err := makeDir(filepath.Dir(to)); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// writeFile replaces path in one step, so that no reader sees part of data.
func (l layout) writeFile(path string, data []byte, mode fs.FileMode, sync durability) error {
	f, err := l.createTemp(mode)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && sync {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = moveFile(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name()) // or the next start does
	}
	return err
}

// readLink returns the digest in a link file. Links are not synced, so a power
// cut can tear one; a torn link counts as missing.
func readLink(path string) (digest.Digest, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", notFound(err)
	}
	d, err := ParseDigest(string(text))
	if err != nil {
		return "", ErrNotFound
	}
	return d, nil
}

func (l layout) writeLink(path string, d digest.Digest) error {
	if current, err := readLink(path); err == nil && current == d {
		return nil
	}
	return l.writeFile(path, []byte(d), fileMode, unsynced)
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

// listDigests returns the digests spelled by the entries dir/ALGORITHM/HEX.
func listDigests(dir string) ([]digest.Digest, error) {
	var digests []digest.Digest
	for _, algorithm := range []string{"sha256", "sha512"} {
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
