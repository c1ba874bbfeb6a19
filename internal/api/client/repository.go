package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/internal/image"
)

const acceptManifests = string(types.OCIImageIndex + ", " + types.OCIManifestSchema1 + ", " +
	types.DockerManifestList + ", " + types.DockerManifestSchema2)

// Repository is a repository of kreg.
type Repository struct {
	url        string
	transport  http.RoundTripper
	storedOnly bool
}

var _ image.Repository = (*Repository)(nil)

// Through returns a repository as pods see it: kreg fetches what it lacks.
func (c *Client) Through(repository string, modes ...Mode) *Repository {
	return &Repository{url: "http://" + c.address + "/v2/" + repository, transport: c.Transport(modes...)}
}

// Stored returns what kreg holds of a repository, with no request to an upstream.
func (c *Client) Stored(repository string) *Repository {
	r := c.Through(repository, StoredOnly)
	r.storedOnly = true
	return r
}

// Resolve implements image.Repository. It does not use HEAD, whose answer has no
// room for the reason of a failure.
func (r *Repository) Resolve(ctx context.Context, reference string) (string, error) {
	m, err := r.Manifest(ctx, reference)
	if err != nil {
		return "", err
	}
	return m.Digest.String(), nil
}

// Manifest implements image.Repository.
func (r *Repository) Manifest(ctx context.Context, reference string) (*image.Manifest, error) {
	resp, err := r.request(ctx, http.MethodGet, "/manifests/"+reference)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	raw, err := io.ReadAll(io.LimitReader(resp.Body, image.MaxDocument))
	if err != nil {
		return nil, err
	}
	if !image.IsDigest(reference) {
		// Only the header says by which algorithm a tag's manifest is stored.
		reference = cmp.Or(resp.Header.Get("Docker-Content-Digest"), reference)
	}
	return image.ParseAs(raw, reference)
}

// Has implements image.Repository.
func (r *Repository) Has(ctx context.Context, blob v1.Descriptor) (bool, error) {
	if !r.storedOnly {
		return true, nil
	}
	resp, err := r.request(ctx, http.MethodHead, "/blobs/"+blob.Digest.String())
	if errors.Is(err, image.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, resp.Body.Close()
}

// Blob implements image.Repository.
func (r *Repository) Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	resp, err := r.request(ctx, http.MethodGet, "/blobs/"+blob.Digest.String())
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// Tags implements image.Repository.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	resp, err := r.request(ctx, http.MethodGet, "/tags/list")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var list struct{ Tags []string }
	if err := json.NewDecoder(resp.Body).Decode(&list); err != nil {
		return nil, fmt.Errorf("reading the list of tags: %w", err)
	}
	return list.Tags, nil
}

// Referrers implements image.Repository.
func (r *Repository) Referrers(ctx context.Context, digest string) ([]v1.Descriptor, error) {
	resp, err := r.request(ctx, http.MethodGet, "/referrers/"+digest)
	if errors.Is(err, image.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	index, err := image.ParseAs(raw, "of the referrers of "+digest)
	if err != nil {
		return nil, err
	}
	return index.Manifests, nil
}

func (r *Repository) request(ctx context.Context, method, path string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.url+path, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", acceptManifests)
	return r.send(req)
}

// send returns a successful response, or else an error in kreg's own words.
func (r *Repository) send(req *http.Request) (*http.Response, error) {
	resp, err := r.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	err = transport.CheckError(resp, http.StatusOK, http.StatusCreated)
	if err == nil {
		return resp, nil
	}
	defer resp.Body.Close()
	failure, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return nil, err
	}
	refusal := &refusalError{status: resp.Status, diagnostics: failure.Errors}
	if resp.StatusCode == http.StatusNotFound {
		return nil, image.NotFound(refusal)
	}
	return nil, refusal
}

// refusalError is an answer of the OCI API that was not a success.
type refusalError struct {
	status      string
	diagnostics []transport.Diagnostic
}

func (e *refusalError) Error() string {
	var reasons []string
	for _, diagnostic := range e.diagnostics {
		reasons = append(reasons, diagnostic.Message)
	}
	return cmp.Or(strings.Join(reasons, "; "), e.status)
}

func (e *refusalError) hasCode(code transport.ErrorCode) bool {
	return len(e.diagnostics) > 0 && e.diagnostics[0].Code == code
}
