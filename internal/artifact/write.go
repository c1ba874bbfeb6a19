package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/imageref"
)

// parallelUploads is how many blobs of one image are sent at once.
const parallelUploads = 4

// Store writes m into kreg under each of names, in the order given. Only blobs
// that kreg holds under no name are read and sent; sent, which may be nil, gets
// a copy of those bytes from several goroutines.
func Store(ctx context.Context, c *client.Client, m *Manifest, sent io.Writer, names ...imageref.Ref) error {
	pusher, err := remote.NewPusher(c.Options(ctx, client.StoredOnly, client.AsPushed)...)
	if err != nil {
		return err
	}
	w := writer{pusher: pusher, sent: sent}
	for _, ref := range names {
		if err := w.write(ctx, c.Reference(ref), m); err != nil {
			return err
		}
	}
	return nil
}

// Push is like Store for any registry.
func Push(ctx context.Context, pusher *remote.Pusher, m *Manifest, sent io.Writer, ref name.Reference) error {
	return writer{pusher: pusher, sent: sent}.write(ctx, ref, m)
}

type writer struct {
	pusher *remote.Pusher
	sent   io.Writer
}

// write puts the manifest last, so that a failure leaves ref as it was.
func (w writer) write(ctx context.Context, ref name.Reference, m *Manifest) error {
	for _, child := range m.Children {
		if err := w.write(ctx, ref.Context().Digest(child.Digest.String()), child); err != nil {
			return err
		}
	}
	if m.Config != nil {
		uploads, ctx := errgroup.WithContext(ctx)
		uploads.SetLimit(parallelUploads)
		for _, blob := range append([]Blob{*m.Config}, m.Layers...) {
			if !isForeign(blob.Descriptor) {
				uploads.Go(func() error { return w.upload(ctx, ref, blob) })
			}
		}
		if err := uploads.Wait(); err != nil {
			return err
		}
	}
	return w.pusher.Put(ctx, ref, rawManifest{m})
}

func (w writer) upload(ctx context.Context, ref name.Reference, blob Blob) error {
	layer, err := partial.CompressedToLayer(blobLayer{ctx, blob, w.sent})
	if err != nil {
		return err
	}
	err = w.pusher.Upload(ctx, ref.Context(), layer)
	if failure, ok := errors.AsType[*transport.Error](err); ok && len(failure.Errors) > 0 && failure.Errors[0].Code == transport.DigestInvalidErrorCode {
		return fmt.Errorf("blob %s is corrupt: its content has another digest", blob.Digest)
	}
	return err
}

type rawManifest struct{ m *Manifest }

func (r rawManifest) RawManifest() ([]byte, error)        { return r.m.Raw, nil }
func (r rawManifest) MediaType() (types.MediaType, error) { return r.m.MediaType, nil }

// blobLayer carries a context because go-containerregistry's layers take none.
type blobLayer struct {
	ctx  context.Context
	blob Blob
	sent io.Writer
}

func (l blobLayer) Digest() (v1.Hash, error)            { return l.blob.Digest, nil }
func (l blobLayer) Size() (int64, error)                { return l.blob.Size, nil }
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
