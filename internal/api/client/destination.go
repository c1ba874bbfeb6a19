package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Store copies m into kreg under each of names, in the order given, as a push
// would. progress is as for [image.Copy].
func (c *Client) Store(ctx context.Context, m *image.Manifest, progress io.Writer, names ...imageref.Ref) error {
	for _, name := range names {
		if err := image.Copy(ctx, m, c.Push(name.Repository), name.Identifier(), progress); err != nil {
			return err
		}
	}
	return nil
}

// Push returns a repository to push to. Under an upstream's name, a tag that is
// written there is a stand-in.
func (c *Client) Push(repository string) image.Destination {
	return c.destination(repository, api.Pushed, AsPushed)
}

// Cache returns a repository for copies of an upstream's images, which do not
// become stand-ins.
func (c *Client) Cache(repository string) image.Destination {
	return c.destination(repository, api.Cached, AsCached)
}

func (c *Client) destination(repository string, origin api.Origin, mode Mode) destination {
	return destination{
		client:     c,
		repository: repository,
		origin:     origin,
		reader:     c.Stored(repository),
		writer:     c.Through(repository, StoredOnly, mode),
	}
}

type destination struct {
	client     *Client
	repository string
	origin     api.Origin
	reader     *Repository
	writer     *Repository
}

// PutBlob does not open a blob that kreg holds under any name.
func (d destination) PutBlob(ctx context.Context, blob image.Blob) error {
	stored, err := d.reader.Has(ctx, blob.Descriptor)
	if err != nil {
		return err
	}
	if stored {
		return nil
	}
	content, err := blob.Open(ctx)
	if err != nil {
		return err
	}
	path := "/blobs/uploads/?digest=" + blob.Digest.String()
	err = d.upload(ctx, http.MethodPost, path, "application/octet-stream", content, blob.Size)
	if refusal, ok := errors.AsType[*refusalError](err); ok && refusal.hasCode(transport.DigestInvalidErrorCode) {
		return blob.Corrupt()
	}
	return err
}

func (d destination) PutManifest(ctx context.Context, reference string, m *image.Manifest) error {
	if image.IsDigest(reference) {
		return d.putManifest(ctx, reference, m)
	}
	if d.origin == api.Cached {
		// Every write of a tag makes the nodes forget it.
		if digest, err := d.reader.Resolve(ctx, reference); err == nil && digest == m.Digest.String() {
			return nil
		}
	}
	if m.Digest.Algorithm == "sha256" {
		return d.putManifest(ctx, reference, m)
	}
	// A manifest that is sent under a tag gets a sha256 digest.
	if err := d.putManifest(ctx, m.Digest.String(), m); err != nil {
		return err
	}
	tag := imageref.Ref{Repository: d.repository, Tag: reference}
	return d.client.SetNames(ctx, []api.Name{{Name: tag.String(), Digest: m.Digest.String(), Origin: d.origin}})
}

func (d destination) putManifest(ctx context.Context, reference string, m *image.Manifest) error {
	return d.upload(ctx, http.MethodPut, "/manifests/"+reference, string(m.MediaType), bytes.NewReader(m.Raw), m.Size)
}

// upload closes a body that can be closed.
func (d destination) upload(ctx context.Context, method, path, mediaType string, body io.Reader, size int64) error {
	req, err := http.NewRequestWithContext(ctx, method, d.writer.url+path, body)
	if err != nil {
		return err
	}
	req.ContentLength = size
	req.Header.Set("Content-Type", mediaType)
	resp, err := d.writer.send(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
