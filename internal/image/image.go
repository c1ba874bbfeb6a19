package image

import (
	"bytes"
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

func (s imageSource) Manifest(context.Context, string) ([]byte, error) { return s.image.RawManifest() }

func (imageSource) Has(context.Context, v1.Descriptor) (bool, error) { return true, nil }

func (s imageSource) Blob(_ context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	if config, err := s.image.ConfigName(); err == nil && config == blob.Digest {
		raw, err := s.image.RawConfigFile()
		return io.NopCloser(bytes.NewReader(raw)), err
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
	return partial.CompressedToImage(image{rawManifest{m}, ctx})
}

type image struct {
	rawManifest
	ctx context.Context
}

func (i image) RawConfigFile() ([]byte, error) {
	if i.m.Config == nil {
		return nil, errors.New("the image has no configuration")
	}
	return i.m.Config.Bytes(i.ctx)
}

func (i image) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for _, blob := range i.m.Layers {
		if blob.Digest == digest {
			return blobLayer{ctx: i.ctx, blob: blob}, nil
		}
	}
	return nil, fmt.Errorf("the image has no layer %s", digest)
}

type rawManifest struct{ m *Manifest }

func (r rawManifest) RawManifest() ([]byte, error) { return r.m.Raw, nil }

func (r rawManifest) MediaType() (types.MediaType, error) { return r.m.MediaType, nil }

// blobLayer carries a context because go-containerregistry's layers take none.
type blobLayer struct {
	ctx  context.Context
	blob Blob
	sent io.Writer
}

func (l blobLayer) Digest() (v1.Hash, error) { return l.blob.Digest, nil }

func (l blobLayer) Size() (int64, error) { return l.blob.Size, nil }

func (l blobLayer) MediaType() (types.MediaType, error) { return l.blob.MediaType, nil }

func (l blobLayer) Compressed() (io.ReadCloser, error) {
	r, err := l.blob.Open(l.ctx)
	if err != nil || l.sent == nil {
		return r, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(r, l.sent), r}, nil
}
