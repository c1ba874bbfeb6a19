// Package upstream reads from the registries that kreg caches. It owns
// everything between a name and verified bytes: addresses, logins, redirects,
// retries and time-outs. Its connections are those of package transport.
package upstream

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/net/http/httpproxy"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream/ranges"
	"github.com/kreg-dev/kreg/internal/upstream/transport"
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
	// Timeout bounds the wait for a manifest or one page of a list, and defaults
	// to a minute. A blob has five times as long to begin, and may then be
	// silent for half of it.
	Timeout time.Duration
	// OutageMemory is how long requests fail at once for a host that has timed
	// out, or whose rate limit has outlasted the wait. The default is 30 seconds.
	OutageMemory time.Duration
	// Log is told of long waits. It may be nil.
	Log logrus.FieldLogger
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
// and cheap to make: it opens no connection until it is asked for something.
type Client struct {
	opts     Options
	pool     *transport.Pool
	named    map[string]*endpoint
	parent   *endpoint
	splitter *ranges.Splitter

	mu      sync.Mutex
	unnamed map[string]*endpoint
}

// maxUnnamed bounds the memory that requests for made-up hosts can take.
const maxUnnamed = 256

// New checks the options and returns a client.
func New(opts Options) (*Client, error) {
	opts = opts.withDefaults()
	pool, err := transport.New(transport.Options{
		CAs:              opts.CAs,
		Proxy:            opts.Proxy,
		Dial:             opts.Dial,
		FirstByteTimeout: blobTimeoutFactor * opts.Timeout,
		StallTimeout:     opts.Timeout / 2,
	})
	if err != nil {
		return nil, err
	}
	c := &Client{
		opts:     opts,
		pool:     pool,
		splitter: ranges.NewSplitter(),
		named:    map[string]*endpoint{},
		unnamed:  map[string]*endpoint{},
	}
	for host, u := range opts.Upstreams {
		u.URL = cmp.Or(u.URL, DefaultURL(host))
		c.named[host], err = c.newEndpoint(u, pool.Trusted)
		if err != nil {
			return nil, fmt.Errorf("upstream %s: %w", host, err)
		}
	}
	if opts.Parent.URL != "" {
		c.parent, err = c.newEndpoint(opts.Parent, pool.Trusted)
		if err != nil {
			return nil, fmt.Errorf("parent: %w", err)
		}
		c.parent.retryWindow = parentRetryWindow
	}
	return c, nil
}

func (o Options) withDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	o.OutageMemory = cmp.Or(o.OutageMemory, 30*time.Second)
	o.UserAgent = cmp.Or(o.UserAgent, "kreg")
	if o.Log == nil {
		o.Log = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}
	}
	return o
}

// Close drops idle connections. Reads in progress go on.
func (c *Client) Close() { c.pool.Close() }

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
	via := c.pool.Guarded
	if c.opts.AllowPrivate {
		via = c.pool.Trusted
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
