package image

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Repository is a repository of kreg, as a Source.
type Repository struct {
	url        string
	transport  http.RoundTripper
	storedOnly bool
}

// Through returns a repository as pods see it: kreg fetches what it lacks.
func Through(c *client.Client, repository string, modes ...client.Mode) *Repository {
	return &Repository{url: "http://" + c.Address() + "/v2/" + repository, transport: c.Transport(modes...)}
}

// Stored returns what kreg holds of a repository, with no request to an upstream.
func Stored(c *client.Client, repository string) *Repository {
	r := Through(c, repository, client.StoredOnly)
	r.storedOnly = true
	return r
}

// Manifest implements Source.
func (r *Repository) Manifest(ctx context.Context, ref string) ([]byte, error) {
	body, err := r.request(ctx, http.MethodGet, "/manifests/"+ref)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, maxDocument))
}

// Has implements Source.
func (r *Repository) Has(ctx context.Context, blob v1.Descriptor) (bool, error) {
	if !r.storedOnly {
		return true, nil
	}
	body, err := r.request(ctx, http.MethodHead, "/blobs/"+blob.Digest.String())
	if errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, body.Close()
}

// Blob implements Source.
func (r *Repository) Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	return r.request(ctx, http.MethodGet, "/blobs/"+blob.Digest.String())
}

// Referrers lists the manifests whose subject has this digest.
func (r *Repository) Referrers(ctx context.Context, subject string) ([]v1.Descriptor, error) {
	body, err := r.request(ctx, http.MethodGet, "/referrers/"+subject)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	index, err := v1.ParseIndexManifest(body)
	if err != nil {
		return nil, err
	}
	return index.Manifests, nil
}

func (r *Repository) request(ctx context.Context, method, path string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.url+path, nil)
	if err != nil {
		return nil, err
	}
	for _, accepted := range []types.MediaType{types.OCIImageIndex, types.OCIManifestSchema1, types.DockerManifestList, types.DockerManifestSchema2} {
		req.Header.Add("Accept", string(accepted))
	}
	resp, err := r.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	var failure *transport.Error
	if err := transport.CheckError(resp, http.StatusOK); err == nil {
		return resp.Body, nil
	} else if resp.Body.Close(); !errors.As(err, &failure) {
		return nil, err
	}
	var reasons []string
	for _, diagnostic := range failure.Errors {
		reasons = append(reasons, diagnostic.Message)
	}
	if len(reasons) == 0 {
		reasons = []string{resp.Status}
	}
	err = errors.New(strings.Join(reasons, "; "))
	if resp.StatusCode == http.StatusNotFound {
		err = notFound{err}
	}
	return nil, err
}

// notFound matches ErrNotFound, and keeps the words of its cause.
type notFound struct{ error }

func (notFound) Is(target error) bool { return target == ErrNotFound }

// Upstream returns a repository of another registry as a Source.
func Upstream(r *upstream.Repository) Source { return upstreamSource{r} }

type upstreamSource struct{ repository *upstream.Repository }

func (s upstreamSource) Manifest(ctx context.Context, ref string) ([]byte, error) {
	m, err := s.repository.Manifest(ctx, ref)
	if errors.Is(err, upstream.ErrNotFound) {
		err = notFound{err}
	}
	return m.Body, err
}

func (upstreamSource) Has(context.Context, v1.Descriptor) (bool, error) { return true, nil }

func (s upstreamSource) Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	return s.repository.Blob(ctx, digest.Digest(blob.Digest.String()))
}
