package upstream

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/containerd/containerd/v2/core/remotes/docker/auth"
)

// Forwarder returns a transport that sends another client's requests under /v2/ on to a registry,
// with a login that may push to repository. For the catalog, repository is empty.
func (c *Client) Forwarder(host, repository string) http.RoundTripper {
	return forwarder{client: c, host: host, repository: repository}
}

type forwarder struct {
	client           *Client
	host, repository string
}

func (f forwarder) RoundTrip(req *http.Request) (*http.Response, error) {
	e, err := f.client.endpoint(f.host)
	if err != nil {
		return nil, err
	}
	key := grantKey{origin: origin(e.base), repository: "push " + f.repository}
	header, err := f.authorize(req.Context(), e, key)
	if err != nil {
		return nil, err
	}

	root := path.Join("/v2", e.base.Path) + "/"
	sent := req.Clone(req.Context())
	sent.Host = ""
	sent.URL = &url.URL{
		Scheme:   e.base.Scheme,
		Host:     e.base.Host,
		Path:     root + strings.TrimPrefix(req.URL.Path, "/v2/"),
		RawQuery: req.URL.RawQuery,
	}
	sent.Header.Del("Authorization")
	resp, err := e.auth.send(sent, header)
	if err != nil {
		return nil, failedRequest(req.Method, sent.URL, err)
	}
	if resp.StatusCode == http.StatusUnauthorized {
		e.auth.remember(key, grant{})
		// The client must not take this for its own token having expired, and go to the real token service.
		resp.StatusCode = http.StatusForbidden
		resp.Header.Del("Www-Authenticate")
	}
	if location, err := resp.Location(); err == nil && sameOrigin(location, e.base) {
		resp.Header.Set("Location", strings.Replace(location.RequestURI(), root, "/v2/", 1))
	}
	return resp, nil
}

// authorize logs in before the request, whose body cannot be sent twice.
func (f forwarder) authorize(ctx context.Context, e *endpoint, key grantKey) (string, error) {
	if header := e.auth.granted(key); header != "" {
		return header, nil
	}
	ping := &url.URL{Scheme: e.base.Scheme, Host: e.base.Host, Path: "/v2/"}
	req := &http.Request{Method: http.MethodGet, URL: ping, Header: http.Header{}}
	resp, err := e.roundTrip(req.WithContext(ctx))
	if err != nil {
		return "", failedRequest(req.Method, ping, err)
	}
	defer resp.Body.Close()

	offers := auth.ParseAuthHeader(resp.Header)
	if len(offers) == 0 {
		return "", nil
	}
	offer := offers[0]
	g := grant{header: e.auth.credentialFor(ctx, ping).basic(), expires: time.Now().Add(loginLifetime)}
	if offer.Scheme == auth.BearerAuth {
		repository := path.Join(e.base.Path, f.repository)
		offer.Parameters["scope"] = f.scope(repository)
		g, err = e.auth.answerBearer(ctx, ping, offer, repository)
	}
	e.auth.remember(key, g)
	return g.header, err
}

func (f forwarder) scope(repository string) string {
	if f.repository == "" {
		return "registry:catalog:*"
	}
	return fmt.Sprintf("repository:%s:pull,push", repository)
}
