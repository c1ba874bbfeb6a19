package engineimage

import (
	"cmp"
	"context"

	"github.com/kreg-dev/kreg/internal/upstream"
)

// withLogin returns a client like c that gives a registry the login that the engine
// would have given it: the Docker client's, or else the user's stored one. A server
// that kreg.yaml maps the registry to gets that only if it has no login of its own.
func withLogin(c *upstream.Client, registry string, login upstream.Credential) (*upstream.Client, error) {
	options := c.Options()
	var mapped string
	if address, err := upstream.ParseURL(options.Upstreams[registry].URL); err == nil {
		mapped = address.Host
	}
	stored := options.Keychain
	if stored == nil {
		stored = func(context.Context, string) upstream.Credential { return upstream.Credential{} }
	}
	options.Keychain = func(ctx context.Context, server string) upstream.Credential {
		switch {
		case upstream.LoginHost(server) == registry:
			return cmp.Or(login, stored(ctx, server))
		case server == mapped:
			return cmp.Or(stored(ctx, server), login, stored(ctx, registry))
		}
		return stored(ctx, server)
	}
	return upstream.New(options)
}
