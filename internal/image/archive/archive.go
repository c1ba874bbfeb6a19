// Package archive reads the files and directories in which Docker, podman,
// skopeo and other tools save images. It tells layouts and compression apart by
// content, never by file name.
package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/kreg-dev/kreg/internal/image"
)

// maxDocument is the size of the largest JSON file that is read.
const maxDocument = 16 << 20

// ErrNotArchive means that a file or directory is in none of the known layouts.
var ErrNotArchive = errors.New("it is not an image archive or an OCI layout; make one with docker save, podman save or skopeo copy")

// Archive is an open archive. Its images can be read until it is closed.
type Archive struct {
	files files
}

// Image is one image or index in an archive.
type Image struct {
	*image.Manifest
	// Names are the names that it was saved under, as Docker would show them.
	Names []string
	// Referrers are the signatures and the like that were saved with it.
	Referrers []*image.Manifest
	// Made reports that the archive has no usable manifest for the image, so
	// that one was made, and the digest is not one that a registry gave it.
	Made bool
}

// Open opens a directory or a tar file, which may be compressed.
func Open(ctx context.Context, path string) (*Archive, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if info.Mode().IsRegular() && isPlainTar(f) {
		return openTar(f, nil)
	}
	defer f.Close()
	if info.IsDir() {
		root, err := os.OpenRoot(path)
		return &Archive{directory{root}}, err
	}
	return Read(ctx, f)
}

// Close releases the archive and any temporary copy of it.
func (a *Archive) Close() error { return a.files.Close() }

// Images lists the archive's images. There is at least one.
func (a *Archive) Images(ctx context.Context) ([]Image, error) {
	index, err := a.document("index.json")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	manifest, err := a.document("manifest.json")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var images []Image
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(manifest), []byte("[")):
		images, err = a.dockerImages(ctx, manifest, index)
	case index != nil:
		images, err = a.layoutImages(ctx, index, false)
	case manifest != nil:
		// podman's docker-dir and skopeo's dir: hold one registry manifest.
		images = []Image{{}}
		images[0].Manifest, err = image.Read(ctx, blobs{a}, "manifest.json")
	default:
		return nil, ErrNotArchive
	}
	if err == nil && len(images) == 0 {
		err = errors.New("it lists no image; save it again")
	}
	return images, err
}

func (a *Archive) document(name string) ([]byte, error) {
	r, size, err := a.files.open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if size > maxDocument {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxDocument>>20)
	}
	return io.ReadAll(r)
}

// files is a directory or a tar. Links are followed only within it.
type files interface {
	open(name string) (r io.ReadCloser, size int64, err error)
	io.Closer
}

type directory struct{ *os.Root }

func (d directory) open(name string) (io.ReadCloser, int64, error) {
	info, err := d.Stat(name)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a file", name)
	}
	f, err := d.Open(name)
	return f, info.Size(), err
}
