package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
)

// Built reads an image that was just built in the engine, in a form that is fit
// to publish: a layer that one of related has in kreg is taken from there, and
// the others are compressed. The image can be read until release is called.
func (l *Loader) Built(ctx context.Context, name string, related []imageref.Ref) (m *artifact.Manifest, release func() error, err error) {
	e, err := l.Engine(ctx)
	if err != nil {
		return nil, nil, err
	}
	a, saved, err := save(ctx, e, name)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the built image from the engine: %w; the builder must keep its results there, as the default one does", err)
	}
	if saved.Config == nil {
		return saved.Manifest, a.Close, nil
	}
	dir, err := os.MkdirTemp("", "kreg-layers-")
	if err != nil {
		return nil, nil, errors.Join(err, a.Close())
	}
	release = func() error { return errors.Join(a.Close(), os.RemoveAll(dir)) }
	if m, err = compressLayers(ctx, saved.Manifest, l.holdings(ctx, related), dir); err != nil {
		return nil, nil, errors.Join(err, release())
	}
	return m, release, nil
}

func compressLayers(ctx context.Context, m *artifact.Manifest, held holdings, dir string) (*artifact.Manifest, error) {
	var layers []artifact.Blob
	for _, layer := range m.Layers {
		if stored, ok := held.byDiffID[layer.Digest]; ok {
			layer = stored
		} else if layer.MediaType == types.OCIUncompressedLayer || layer.MediaType == types.DockerUncompressedLayer {
			var err error
			if layer, err = compress(ctx, layer, filepath.Join(dir, layer.Digest.Hex)); err != nil {
				return nil, err
			}
		}
		layers = append(layers, layer)
	}
	return artifact.New(*m.Config, layers)
}

func compress(ctx context.Context, layer artifact.Blob, path string) (artifact.Blob, error) {
	blob := artifact.Blob{
		Descriptor: v1.Descriptor{MediaType: types.OCILayer},
		Open:       func(context.Context) (io.ReadCloser, error) { return os.Open(path) },
	}
	plain, err := layer.Open(ctx)
	if err != nil {
		return blob, err
	}
	defer plain.Close()
	f, err := os.Create(path)
	if err != nil {
		return blob, err
	}
	defer f.Close()
	zw := gzip.NewWriter(f)
	if _, err := io.Copy(zw, plain); err != nil {
		return blob, err
	}
	if err := zw.Close(); err != nil {
		return blob, err
	}
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return blob, err
	}
	blob.Digest, blob.Size, err = v1.SHA256(f)
	return blob, err
}
