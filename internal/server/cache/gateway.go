package cache

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"

	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// Fetcher returns the network's client for what is not an image.
func (n *Network) Fetcher() *fetch.Client { return n.fetcher }

// Forwarder returns a transport that sends a client's requests for a repository on to its real registry.
func (n *Network) Forwarder(host, repository string) http.RoundTripper {
	return n.client.Forwarder(host, repository)
}

// Expire makes a repository's cached tags due for a check.
func (n *Network) Expire(repo string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.lookups, func(name store.Name, l *lookup) bool { return name.Repo == repo && l.finished() })
}

// WithLogin returns a network like n that gives a registry a client's own login.
// It shares no lookup and no download with any other.
func (c *Cache) WithLogin(n *Network, host string, login upstream.Credential) (*Network, error) {
	opts := n.client.Options()
	if named, ok := opts.Upstreams[host]; ok {
		opts.Upstreams = maps.Clone(opts.Upstreams)
		opts.Upstreams[host] = upstream.Upstream{URL: named.URL, Credential: login}
		return c.NewNetwork(rand.Text(), opts)
	}
	// Naming the host would lift the guard.
	opts.Keychain = func(_ context.Context, asking string) upstream.Credential {
		if upstream.LoginHost(asking) != host {
			return upstream.Credential{}
		}
		return login
	}
	return c.NewNetwork(rand.Text(), opts)
}
