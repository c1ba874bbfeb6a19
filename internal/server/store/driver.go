package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"

	storagedriver "github.com/distribution/distribution/v3/registry/storage/driver"
	"github.com/opencontainers/go-digest"
)

// driver gives distribution the data directory. Unlike its own filesystem
// driver, this one syncs content but not links, reads a torn link as missing,
// and brings no tracing exporters into the binary.
type driver struct{ layout }

func (driver) Name() string { return "kreg" }

func (d driver) local(name string) string { return filepath.Join(d.dir, name) }

func (d driver) pathError(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotFound) {
		return storagedriver.PathNotFoundError{Path: name, DriverName: d.Name()}
	}
	return err
}

func (d driver) GetContent(_ context.Context, name string) ([]byte, error) {
	if path.Base(name) == linkFile {
		target, err := readLink(d.local(name))
		return []byte(target), d.pathError(name, err)
	}
	content, err := os.ReadFile(d.local(name))
	return content, d.pathError(name, err)
}

func (d driver) PutContent(_ context.Context, name string, content []byte) error {
	if path.Base(name) == linkFile {
		return d.writeLink(d.local(name), digest.Digest(content))
	}
	return d.writeFile(d.local(name), content, synced)
}

func (d driver) Stat(_ context.Context, name string) (storagedriver.FileInfo, error) {
	info, err := os.Stat(d.local(name))
	if err != nil {
		return nil, d.pathError(name, err)
	}
	fields := storagedriver.FileInfoFields{Path: name, Size: info.Size(), ModTime: info.ModTime(), IsDir: info.IsDir()}
	return storagedriver.FileInfoInternal{FileInfoFields: fields}, nil
}

func (d driver) List(_ context.Context, name string) ([]string, error) {
	entries, err := os.ReadDir(d.local(name))
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = name + "/" + entry.Name()
	}
	return paths, d.pathError(name, err)
}

func (d driver) Delete(_ context.Context, name string) error { return os.RemoveAll(d.local(name)) }

// Blobs are read and written by this package, so distribution never needs the rest.

func (d driver) Reader(context.Context, string, int64) (io.ReadCloser, error) {
	return nil, d.unsupported()
}

func (d driver) Writer(context.Context, string, bool) (storagedriver.FileWriter, error) {
	return nil, d.unsupported()
}

func (d driver) Walk(context.Context, string, storagedriver.WalkFn, ...func(*storagedriver.WalkOptions)) error {
	return d.unsupported()
}

func (d driver) Move(context.Context, string, string) error { return d.unsupported() }

func (d driver) RedirectURL(*http.Request, string) (string, error) { return "", d.unsupported() }

func (d driver) unsupported() error { return storagedriver.ErrUnsupportedMethod{DriverName: d.Name()} }
