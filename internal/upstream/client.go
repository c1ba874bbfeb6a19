// Package upstream reads from the registries that kreg caches. It owns
// everything between a name and verified bytes: addresses, logins, redirects,
// retries, time-outs, and the refusal to relay into private networks.
package upstream

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Options configure a Client. The zero value reads public registries
// anonymously, through the proxy that the environment names.
type Options struct {
	// Upstreams are the registries that the user has named, by the host in
	// their images' names. They may be at private addresses.
	Upstreams map[string]Upstream
	// Parent is a shared cache that holds images as URL/<host>/<repository>.
	// An empty URL means that there is none.
	Parent Upstream
	// CAs are PEM certificates to trust besides the system's.
	CAs []byte
	// Proxy replaces HTTP_PROXY, HTTPS_PROXY and NO_PROXY of the environment.
	Proxy *httpproxy.Config
	// Timeout bounds the wait for an answer, with logins and retries. Half of
	// it bounds one attempt, and one silence within a blob. The default of 20
	// seconds is well inside the 30 that containerd waits.
	Timeout time.Duration
	// UserAgent defaults to "kreg".
	UserAgent string

	// AllowPrivate lifts the guard on unnamed upstreams. It is for commands,
	// where names come from the user and not from whoever can reach a port.
	AllowPrivate bool
	// Keychain finds the login for a server that asks for one and has no
	// Credential. It is given the host that is really contacted.
	Keychain func(ctx context.Context, host string) Credential
	// Dial replaces the dialer for named upstreams and proxies.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Upstream says where a registry is and how to log in to it.
type Upstream struct {
	// URL is as ParseURL takes it. Empty means the registry's own address.
	URL        string
	Credential Credential
}

// Client reads from any number of registries. It is safe for concurrent use,
// and opens no connection until it is asked for something.
type Client struct {
	opts    Options
	trusted *transport
	guarded *guard
	named   map[string]*endpoint
	parent  *endpoint

	mu      sync.Mutex
	unnamed map[string]*endpoint
}

// maxUnnamed bounds the memory that requests for made-up hosts can take.
const maxUnnamed = 256

// New checks the options and returns a client.
func New(opts Options) (*Client, error) {
	opts.Timeout = cmp.Or(opts.Timeout, 20*time.Second)
	opts.UserAgent = cmp.Or(opts.UserAgent, "kreg")
	trusted, err := newTransport(opts)
	if err != nil {
		return nil, err
	}
	c := &Client{
		opts:    opts,
		trusted: trusted,
		guarded: newGuard(trusted),
		named:   map[string]*endpoint{},
		unnamed: map[string]*endpoint{},
	}
	for host, u := range opts.Upstreams {
		u.URL = cmp.Or(u.URL, DefaultURL(host))
		if c.named[host], err = c.newEndpoint(u, trusted); err != nil {
			return nil, fmt.Errorf("upstream %s: %w", host, err)
		}
	}
	if opts.Parent.URL != "" {
		if c.parent, err = c.newEndpoint(opts.Parent, trusted); err != nil {
			return nil, fmt.Errorf("parent: %w", err)
		}
	}
	return c, nil
}

// Close drops idle connections. Reads in progress go on.
func (c *Client) Close() {
	c.trusted.CloseIdleConnections()
	c.guarded.direct.CloseIdleConnections()
}

// Repository returns a repository of an upstream, such as "quay.io" and
// "org/app". If either is malformed, its methods say so.
func (c *Client) Repository(host, path string) *Repository {
	e, err := c.endpoint(host)
	if err != nil {
		return &Repository{err: err}
	}
	return newRepository(e, withLibrary(host, path))
}

// Parent returns the parent cache's copy of an upstream's repository, or nil
// if there is no parent. It has the same path there as in kreg.
func (c *Client) Parent(host, path string) *Repository {
	if c.parent == nil {
		return nil
	}
	return newRepository(c.parent, imageref.Repository(host, path))
}

func withLibrary(host, path string) string {
	if host == "docker.io" && !strings.Contains(path, "/") {
		return "library/" + path
	}
	return path
}

func (c *Client) endpoint(host string) (*endpoint, error) {
	if e, ok := c.named[host]; ok {
		return e, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.unnamed[host]; ok {
		return e, nil
	}
	if host == "" || strings.ContainsAny(host, "/@?#\\") {
		return nil, fmt.Errorf("%q is not a registry host", host)
	}
	var via http.RoundTripper = c.guarded
	if c.opts.AllowPrivate {
		via = c.trusted
	}
	e, err := c.newEndpoint(Upstream{URL: DefaultURL(host)}, via)
	if err != nil {
		return nil, err
	}
	if len(c.unnamed) >= maxUnnamed {
		clear(c.unnamed)
	}
	c.unnamed[host] = e
	return e, nil
}
