package image

import (
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// FromImage returns the manifest of an image that go-containerregistry holds.
func FromImage(ctx context.Context, image v1.Image) (*Manifest, error) {
	return Read(ctx, imageSource{image}, "image")
}

type imageSource struct{ image v1.Image }

func (s imageSource) Manifest(_ context.Context, reference string) (*Manifest, error) {
	raw, err := s.image.RawManifest()
	if err != nil {
		return nil, err
	}
	return ParseAs(raw, reference)
}

func (imageSource) Has(context.Context, v1.Descriptor) (bool, error) { return true, nil }

func (s imageSource) Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	if config, err := s.image.ConfigName(); err == nil && config == blob.Digest {
		raw, err := s.image.RawConfigFile()
		if err != nil {
			return nil, err
		}
		return openBytes(raw)(ctx)
	}
	layer, err := s.image.LayerByDigest(blob.Digest)
	if err != nil {
		return nil, fmt.Errorf("layer %s: %w", blob.Digest, err)
	}
	return layer.Compressed()
}

// Image returns m, which is not an index, as go-containerregistry's image. That
// has no contexts, so ctx covers all that is read through it.
func (m *Manifest) Image(ctx context.Context) (v1.Image, error) {
	return partial.CompressedToImage(imageAdapter{ctx, m})
}

// Layer returns b as go-containerregistry's layer, which is read within ctx.
func (b Blob) Layer(ctx context.Context) (v1.Layer, error) {
	return partial.CompressedToLayer(layerAdapter{ctx, b})
}

type imageAdapter struct {
	ctx      context.Context
	manifest *Manifest
}

func (a imageAdapter) RawManifest() ([]byte, error) { return a.manifest.Raw, nil }

func (a imageAdapter) MediaType() (types.MediaType, error) { return a.manifest.MediaType, nil }

func (a imageAdapter) RawConfigFile() ([]byte, error) {
	if a.manifest.Config == nil {
		return nil, errors.New("the image has no configuration")
	}
	return a.manifest.Config.Bytes(a.ctx)
}

func (a imageAdapter) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for _, blob := range a.manifest.ownBlobs() {
		if blob.Digest == digest {
			return layerAdapter{a.ctx, *blob}, nil
		}
	}
	return nil, fmt.Errorf("the image has no layer %s", digest)
}

type layerAdapter struct {
	ctx  context.Context
	blob Blob
}

func (a layerAdapter) Digest() (v1.Hash, error) { return a.blob.Digest, nil }

func (a layerAdapter) Size() (int64, error) { return a.blob.Size, nil }

func (a layerAdapter) MediaType() (types.MediaType, error) { return a.blob.MediaType, nil }

func (a layerAdapter) Compressed() (io.ReadCloser, error) { return a.blob.Open(a.ctx) }
