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

// ErrNotArchive means that a file or directory is in none of the known layouts.
var ErrNotArchive = errors.New("it is not an image archive or an OCI layout; " +
	"make one with docker save, podman save or skopeo copy")

// Archive is an open archive or OCI folder. It is an [image.Repository] whose tags
// are the names of its images, and can be read until it is closed.
type Archive struct {
	image.Collection
	files   files
	images  []Image
	listErr error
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

// Open opens a directory or a tar file, which may be compressed. Whether that
// holds images is for Images to say.
func Open(ctx context.Context, path string) (*Archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if info.Mode().IsRegular() && isPlainTar(file) {
		return openTar(ctx, file, nil)
	}
	defer file.Close()
	if !info.IsDir() {
		return Read(ctx, file)
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return newArchive(ctx, directory{root}), nil
}

func newArchive(ctx context.Context, files files) *Archive {
	a := &Archive{files: files}
	a.images, a.listErr = a.list(ctx)
	return a
}

// Close releases the archive and any temporary copy of it.
func (a *Archive) Close() error { return a.files.Close() }

// Images lists the archive's images. There is at least one.
func (a *Archive) Images() ([]Image, error) { return a.images, a.listErr }

// list finds the images, and adds them to the collection.
func (a *Archive) list(ctx context.Context) ([]Image, error) {
	images, err := a.readLayout(ctx)
	if err != nil {
		return nil, err
	}
	if len(images) == 0 {
		return nil, errors.New("it lists no image; save it again")
	}
	for _, saved := range images {
		a.Add(saved.Manifest, saved.Names...)
	}
	for i := range images {
		images[i].Referrers, err = image.ReadReferrers(ctx, a, images[i].Manifest)
		if err != nil {
			return nil, err
		}
	}
	return images, nil
}

func (a *Archive) readLayout(ctx context.Context) ([]Image, error) {
	index, err := a.document("index.json")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	manifest, err := a.document("manifest.json")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	manifest = bytes.TrimSpace(manifest)
	switch {
	// containerd writes null when it has no image for the engine's platform.
	case bytes.HasPrefix(manifest, []byte("[")), string(manifest) == "null":
		return a.dockerImages(ctx, manifest, index)
	case index != nil:
		return a.layoutImages(ctx, index, false)
	case manifest != nil:
		// podman's docker-dir and skopeo's dir: hold one registry manifest.
		return a.onlyImage(ctx, "manifest.json")
	}
	return nil, ErrNotArchive
}

// onlyImage reads an archive whose one image has its manifest in this file.
func (a *Archive) onlyImage(ctx context.Context, file string) ([]Image, error) {
	m, err := image.Read(ctx, blobs{a}, file)
	if err != nil {
		return nil, err
	}
	return []Image{{Manifest: m}}, nil
}

func (a *Archive) document(name string) ([]byte, error) {
	r, size, err := a.files.open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if size > image.MaxDocument {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, image.MaxDocument>>20)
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
