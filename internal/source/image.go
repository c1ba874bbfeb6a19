package source

import (
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/internal/artifact"
)

// setImage takes the first image of an index: bundles and catalogs hold the
// same files on every platform.
func (s *Source) setImage(ctx context.Context, m *artifact.Manifest) (err error) {
	for first := range m.Images() {
		s.Manifest = m
		s.Image, err = partial.CompressedToImage(image{ctx, first})
		return err
	}
	return errors.New("the index lists no image")
}

// image adapts a manifest to go-containerregistry, whose methods take no context.
type image struct {
	ctx      context.Context
	manifest *artifact.Manifest
}

func (i image) MediaType() (types.MediaType, error) { return i.manifest.MediaType, nil }
func (i image) RawManifest() ([]byte, error)        { return i.manifest.Raw, nil }

func (i image) RawConfigFile() ([]byte, error) {
	if i.manifest.Config == nil {
		return nil, errors.New("the image has no configuration")
	}
	return i.manifest.Config.Bytes(i.ctx)
}

func (i image) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for _, blob := range i.manifest.Layers {
		if blob.Digest == digest {
			return layer{i.ctx, blob}, nil
		}
	}
	return nil, fmt.Errorf("the image has no layer %s", digest)
}

type layer struct {
	ctx  context.Context
	blob artifact.Blob
}

func (l layer) Digest() (v1.Hash, error)            { return l.blob.Digest, nil }
func (l layer) Size() (int64, error)                { return l.blob.Size, nil }
func (l layer) MediaType() (types.MediaType, error) { return l.blob.MediaType, nil }
func (l layer) Compressed() (io.ReadCloser, error)  { return l.blob.Open(l.ctx) }
