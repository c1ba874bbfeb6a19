package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
)

// Blob is a layer or a config, which is not read until it is needed.
type Blob struct {
	v1.Descriptor
	Open func(context.Context) (io.ReadCloser, error)
}

// BlobOf returns a blob that holds data.
func BlobOf(mediaType types.MediaType, data []byte) Blob {
	return Blob{
		Descriptor: v1.Descriptor{MediaType: mediaType, Digest: hashOf(digest.Canonical, data), Size: int64(len(data))},
		Open:       openBytes(data),
	}
}

func openBytes(data []byte) func(context.Context) (io.ReadCloser, error) {
	return func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
}

// Bytes reads a small blob, and checks its digest.
func (b Blob) Bytes(ctx context.Context) ([]byte, error) {
	if b.Size > MaxDocument {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", b.Digest, MaxDocument>>20)
	}
	content, err := b.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, MaxDocument))
	if err != nil {
		return nil, err
	}
	if hashOf(digest.Algorithm(b.Digest.Algorithm), data) != b.Digest {
		return nil, b.Corrupt()
	}
	return data, nil
}

// ErrCorrupt is in the errors of [Blob.Corrupt].
var ErrCorrupt = errors.New("corrupt: its content has another digest")

// Corrupt returns the error for content that is not what b's digest says.
func (b Blob) Corrupt() error {
	return fmt.Errorf("blob %s is %w", b.Digest, ErrCorrupt)
}

// IsUncompressed reports whether b is a plain tar, whose digest is its diff ID.
func (b Blob) IsUncompressed() bool {
	return b.MediaType == types.OCIUncompressedLayer || b.MediaType == types.DockerUncompressedLayer
}

// isForeign reports whether a layer is fetched from its URLs, not from a registry.
func (b Blob) isForeign() bool {
	return len(b.URLs) > 0 && !b.MediaType.IsDistributable()
}
