package upstream

import (
	"context"
	"net/http"
	"net/url"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Pusher returns what go-containerregistry needs to write to the repository, at
// the same address and with the same login as it is read.
func (r *Repository) Pusher(ctx context.Context) (*remote.Pusher, name.Repository, error) {
	if r.err != nil {
		return nil, name.Repository{}, r.err
	}
	e := r.endpoint
	var options []name.Option
	if e.base.Scheme == "http" {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(LoginHost(e.base.Host), options...)
	if err != nil {
		return nil, name.Repository{}, err
	}
	// A registry may let anyone read, so the login is not always known yet.
	e.auth.mu.Lock()
	c := e.auth.credential
	e.auth.mu.Unlock()
	if c == (Credential{}) && e.auth.keychain != nil {
		c = e.auth.keychain(ctx, e.base.Host)
	}
	login := authn.Anonymous
	if c != (Credential{}) {
		login = authn.FromConfig(authn.AuthConfig{Username: c.Username, Password: c.Password, IdentityToken: c.IdentityToken, RegistryToken: c.RegistryToken})
	}
	pusher, err := remote.NewPusher(remote.WithContext(ctx), remote.WithAuth(login), remote.WithUserAgent(e.userAgent),
		remote.WithTransport(fixedScheme{e.base, e.http.Transport}))
	return pusher, registry.Repo(r.path), err
}

// fixedScheme keeps to the scheme that the user gave. go-containerregistry tries
// both, and so would send a login in the clear to a private address.
type fixedScheme struct {
	registry *url.URL
	next     http.RoundTripper
}

func (t fixedScheme) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host == t.registry.Host {
		req = req.Clone(req.Context())
		req.URL.Scheme = t.registry.Scheme
	}
	return t.next.RoundTrip(req)
}
