package client

import (
	"context"
	"net/http"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Mode changes how the registry treats OCI requests.
type Mode func(http.Header)

// Recorded makes reads count as pulls, for report and lock.
func Recorded(h http.Header) { h.Del(api.RecordHeader) }

// StoredOnly makes reads miss rather than ask an upstream.
func StoredOnly(h http.Header) { h.Set("Cache-Control", "only-if-cached") }

// AsPushed makes a write happen even if the name already gives that digest
// from a pin or the cache. Use it for writes only.
func AsPushed(h http.Header) { h.Set(api.OriginHeader, string(api.Pushed)) }

// AsCached makes writes fill the cache rather than make a stand-in.
func AsCached(h http.Header) { h.Set(api.OriginHeader, string(api.Cached)) }

// Repository returns a repository of this registry for go-containerregistry.
func (c *Client) Repository(repository string) name.Repository {
	// The address was checked when the client was made.
	registry, _ := name.NewRegistry(c.address, name.Insecure)
	return registry.Repo(repository)
}

// Reference returns ref in this registry for go-containerregistry.
func (c *Client) Reference(ref imageref.Ref) name.Reference {
	if ref.Digest != "" {
		return c.Repository(ref.Repository).Digest(ref.Digest)
	}
	return c.Repository(ref.Repository).Tag(ref.Tag)
}

// Options returns what go-containerregistry's remote package needs to reach
// this registry.
func (c *Client) Options(ctx context.Context, modes ...Mode) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithTransport(c.Transport(modes...))}
}

// Transport returns a transport for OCI requests to this registry.
func (c *Client) Transport(modes ...Mode) http.RoundTripper {
	return &modeTransport{client: c, modes: modes}
}

type modeTransport struct {
	client *Client
	modes  []Mode
}

func (t *modeTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.URL.Host == t.client.address {
		// go-containerregistry tries HTTPS first, even on an insecure registry.
		req.URL.Scheme = "http"
	}
	req.Header.Set(api.RecordHeader, "false")
	for _, mode := range t.modes {
		mode(req.Header)
	}
	if repository, tag, ok := writtenTag(req); ok {
		t.client.beforeMove(imageref.Ref{Repository: repository, Tag: tag})
	}
	return t.client.roundTrip(req)
}

// writtenTag returns the tag that req would set.
func writtenTag(req *http.Request) (repository, tag string, ok bool) {
	directory, tag := path.Split(strings.TrimPrefix(req.URL.Path, "/v2/"))
	repository, isManifest := strings.CutSuffix(directory, "/manifests/")
	return repository, tag, req.Method == http.MethodPut && isManifest && !strings.Contains(tag, ":")
}
