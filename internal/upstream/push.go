package upstream

import (
	"context"
	"net/http"
	"net/url"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// pusher returns what go-containerregistry needs to write to the repository, at
// the same address and with the same login as it is read.
func (r *Repository) pusher(ctx context.Context) (*remote.Pusher, name.Repository, error) {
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
	pusher, err := remote.NewPusher(
		remote.WithContext(ctx),
		remote.WithAuth(authenticator(e.auth.credentialFor(ctx, e.base))),
		remote.WithUserAgent(e.userAgent),
		remote.WithTransport(fixedScheme{e.base, e.http.Transport}),
	)
	return pusher, registry.Repo(r.path), err
}

func authenticator(login Credential) authn.Authenticator {
	if login == (Credential{}) {
		return authn.Anonymous
	}
	return authn.FromConfig(authn.AuthConfig{
		Username:      login.Username,
		Password:      login.Password,
		IdentityToken: login.IdentityToken,
		RegistryToken: login.RegistryToken,
	})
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
