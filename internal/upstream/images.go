package upstream

import (
	"context"
	"errors"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Images returns the repository that ref is named after.
func (c *Client) Images(ref imageref.Ref) image.Repository {
	host, path, _ := ref.Upstream()
	return c.Repository(host, path).Images()
}

// Images returns r as commands read it. Its errors match this package's too.
// A large blob comes in several ranges at once, which takes more memory than the daemon should.
func (r *Repository) Images() image.Repository { return images{r} }

type images struct{ repository *Repository }

func (i images) Resolve(ctx context.Context, reference string) (string, error) {
	descriptor, err := i.repository.Head(ctx, reference)
	return descriptor.Digest.String(), imageError(err)
}

func (i images) Manifest(ctx context.Context, reference string) (*image.Manifest, error) {
	m, err := i.repository.Manifest(ctx, reference)
	if err != nil {
		return nil, imageError(err)
	}
	return image.ParseAs(m.Body, reference)
}

func (images) Has(context.Context, v1.Descriptor) (bool, error) { return true, nil }

func (i images) Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	if err := i.repository.err; err != nil {
		return nil, err
	}
	d := digest.Digest(blob.Digest.String())
	content, err := i.repository.openBlob(ctx, d, blob.Size, i.repository.endpoint.splitter)
	if err != nil {
		return nil, imageError(err)
	}
	return content, nil
}

func (i images) Tags(ctx context.Context) ([]string, error) {
	tags, err := i.repository.Tags(ctx)
	return tags, imageError(err)
}

func (i images) Referrers(ctx context.Context, subject string) ([]v1.Descriptor, error) {
	return i.repository.Referrers(ctx, digest.Digest(subject))
}

func imageError(err error) error {
	if errors.Is(err, ErrNotFound) {
		return image.NotFound(err)
	}
	return err
}
