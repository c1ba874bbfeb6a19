package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"golang.org/x/sync/errgroup"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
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

// StoreCached is like Store for a copy of an upstream's image, which does not
// become a stand-in.
func StoreCached(ctx context.Context, c *client.Client, m *Manifest, ref imageref.Ref) error {
	pusher, err := remote.NewPusher(c.Options(ctx, client.StoredOnly, client.AsCached)...)
	if err != nil {
		return err
	}
	return writer{pusher: pusher}.write(ctx, c.Reference(ref), m)
}

// StoreBlob writes one blob ahead of its manifest. It does not open a blob that
// kreg holds under any name.
func StoreBlob(ctx context.Context, c *client.Client, repository string, blob Blob, sent io.Writer) error {
	pusher, err := remote.NewPusher(c.Options(ctx, client.StoredOnly)...)
	if err != nil {
		return err
	}
	return writer{pusher: pusher, sent: sent}.upload(ctx, c.Repository(repository).Digest(blob.Digest.String()), blob)
}

// Push is like Store for a repository of another registry, where reference is a
// tag or a digest.
func Push(ctx context.Context, to *upstream.Repository, reference string, m *Manifest, sent io.Writer) error {
	pusher, repository, err := to.Pusher(ctx)
	if err != nil {
		return err
	}
	var ref name.Reference = repository.Tag(reference)
	if strings.Contains(reference, ":") {
		ref = repository.Digest(reference)
	}
	err = writer{pusher: pusher, sent: sent}.write(ctx, ref, m)
	switch refusal, refused := errors.AsType[*transport.Error](err); {
	case refused && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return fmt.Errorf("%s refused the push (%s); run `docker login %[1]s` with an account that may write there", repository.RegistryStr(), http.StatusText(refusal.StatusCode))
	case refused && len(m.Absent) > 0:
		return fmt.Errorf("%w; most registries want every platform of an index, so leave out --platform", err)
	}
	return err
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
