// Package source opens the SOURCE argument of the bundle, catalog and CRD
// commands: a directory, a tar, a saved image, or an image in any registry.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/archive"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// Opener opens sources.
type Opener struct {
	// Dir is what relative paths start from. The default is the working directory.
	Dir string
	// Stdin is the tar that "-" names.
	Stdin    io.Reader
	Registry Registry
}

// Source is an open directory, tar or image.
type Source struct {
	// Name is the argument that named it.
	Name string
	// Image and Manifest are nil for a directory or tar of plain files. If
	// Manifest is an index, Image is one of its images.
	Image    v1.Image
	Manifest *image.Manifest
	// Ref is the name of an image in a registry, with Manifest's digest. It is
	// zero for any other source.
	Ref imageref.Ref

	dir   string
	tar   string
	close []func() error
}

// Open opens a path if there is such a file, and otherwise an image by name.
// The caller closes the source.
func (o Opener) Open(ctx context.Context, name string) (*Source, error) {
	s := &Source{Name: name}
	if err := o.open(ctx, s); err != nil {
		if !strings.HasPrefix(err.Error(), name+": ") {
			err = fmt.Errorf("%s: %w", name, err)
		}
		closeErr := s.Close()
		return nil, errors.Join(err, closeErr)
	}
	return s, nil
}

func (o Opener) open(ctx context.Context, s *Source) error {
	path := s.Name
	if path == "" {
		return errors.New("the source is empty; name a directory, a tar or an image")
	}
	if path == "-" && o.Stdin != nil {
		return s.openStream(ctx, o.Stdin)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(o.Dir, path)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil && namesImage(s.Name):
		return o.openImage(ctx, s)
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("there is no such file or directory; an image's name needs a tag, a digest or a registry host")
	case err != nil:
		return err
	case info.IsDir():
		s.dir = path
		if _, err := os.Stat(filepath.Join(path, "oci-layout")); err != nil {
			return nil
		}
	case info.Mode().IsRegular():
		s.tar = path
	default:
		pipe, err := os.Open(path)
		if err != nil {
			return err
		}
		defer pipe.Close()
		return s.openStream(ctx, pipe)
	}
	return s.openSaved(ctx, path)
}

// namesImage keeps a mistyped path from becoming a request to Docker Hub.
func namesImage(name string) bool {
	if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "/") || filepath.IsAbs(name) {
		return false
	}
	switch filepath.Ext(name) {
	case ".tar", ".tgz", ".gz", ".zst", ".xz", ".bz2", ".yaml", ".yml", ".json":
		return false
	}
	return strings.ContainsAny(name, ":@") || imageref.HasHost(name)
}

// openStream copies a tar to disk, since what it holds shows only at its end.
func (s *Source) openStream(ctx context.Context, r io.Reader) error {
	const limit = 1 << 30
	file, err := os.CreateTemp("", "kreg-source-*.tar")
	if err != nil {
		return err
	}
	s.tar = file.Name()
	s.close = append(s.close, func() error { return os.Remove(file.Name()) })
	size, copyErr := io.Copy(file, io.LimitReader(r, limit+1))
	closeErr := file.Close()
	if err := errors.Join(copyErr, closeErr); err != nil {
		return err
	}
	if size > limit {
		return errors.New("the stream passes the limit of 1 GiB")
	}
	return s.openSaved(ctx, s.tar)
}

// openSaved finds out whether a tar or a directory is a saved image.
func (s *Source) openSaved(ctx context.Context, path string) error {
	saved, err := archive.Open(ctx, path)
	if errors.Is(err, archive.ErrNotArchive) && slices.Contains(kubeyaml.KustomizationNames(), filepath.Base(path)) {
		s.dir = filepath.Dir(path) // Reading that as a bundle says what to do.
		s.tar = ""
		return nil
	}
	if errors.Is(err, archive.ErrNotArchive) {
		return errors.New("it is neither a directory nor a tar archive")
	}
	if err != nil {
		return err
	}
	s.close = append(s.close, saved.Close)
	images, err := saved.Images()
	switch {
	case errors.Is(err, archive.ErrNotArchive):
		return nil
	case err != nil:
		return err
	case len(images) > 1:
		return fmt.Errorf("it holds %d images; save just one", len(images))
	}
	return s.setImage(ctx, images[0].Manifest)
}

// setImage takes the first image of an index: bundles and catalogs hold the
// same files on every platform.
func (s *Source) setImage(ctx context.Context, m *image.Manifest) (err error) {
	for first := range m.Images() {
		s.Manifest = m
		s.Image, err = first.Image(ctx)
		return err
	}
	return errors.New("the index lists no image")
}

// Close releases the source. What Files and Bundle returned stays usable.
func (s *Source) Close() error {
	var errs []error
	for _, release := range slices.Backward(s.close) {
		errs = append(errs, release())
	}
	return errors.Join(errs...)
}

// Bundle opens a source, reads it as a bundle and closes it.
func (o Opener) Bundle(ctx context.Context, name string) (*bundle.Bundle, error) {
	s, err := o.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Bundle()
}
