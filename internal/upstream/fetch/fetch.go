// Package fetch follows an address to its bytes, for the gateway and for kreg pull alike.
// It owns redirects, the mapping of hosts by upstreams:, the search for an address that
// lasts, and keeping secrets out of names and errors.
package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/ranges"
	"github.com/kreg-dev/kreg/internal/upstream/transport"
)

// stallTimeout is long, since a git server may be silent while it makes a pack.
const stallTimeout = 2 * time.Minute

// Client fetches from any host. It is safe for concurrent use, and cheap to make.
type Client struct {
	pool      *transport.Pool
	named     map[string]namedHost
	unnamed   http.RoundTripper
	userAgent string
	splitter  *ranges.Splitter
}

// namedHost is an entry of upstreams:.
type namedHost struct {
	// base is nil for a host that is at its own address.
	base  *url.URL
	login upstream.Credential
}

// New returns a client that reaches hosts as an [upstream.Client] with these options does.
func New(opts upstream.Options) (*Client, error) {
	pool, err := transport.New(transport.Options{
		CAs:          opts.CAs,
		Proxy:        opts.Proxy,
		Dial:         opts.Dial,
		StallTimeout: stallTimeout,
	})
	if err != nil {
		return nil, err
	}
	c := &Client{
		pool:      pool,
		named:     map[string]namedHost{},
		unnamed:   pool.Guarded,
		userAgent: cmp.Or(opts.UserAgent, "kreg"),
		splitter:  ranges.NewSplitter(),
	}
	if opts.AllowPrivate {
		c.unnamed = pool.Trusted
	}
	for host, u := range opts.Upstreams {
		named := namedHost{login: u.Credential}
		if u.URL != "" {
			named.base, err = upstream.ParseURL(u.URL)
			if err != nil {
				return nil, fmt.Errorf("upstream %s: %w", host, err)
			}
		}
		c.named[host] = named
	}
	return c, nil
}

// Unguarded returns a client with the same connections that goes to private addresses too.
func (c *Client) Unguarded() *Client {
	other := *c
	other.unnamed = c.pool.Trusted
	return &other
}

// Close drops idle connections.
func (c *Client) Close() { c.pool.Close() }

// RoundTrip sends one request to where its host is mapped, and follows no redirect.
// The answer's Location is in terms of real names again. Errors quote no secret.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := req.Clone(req.Context())
	sent.Host = ""
	sent.RequestURI = ""
	if sent.Header.Get("User-Agent") == "" {
		sent.Header.Set("User-Agent", c.userAgent)
	}
	via := c.unnamed
	named, isNamed := c.named[Host(req.URL)]
	if isNamed {
		via = c.pool.Trusted
		sent.URL = named.locate(req.URL)
	}
	resp, err := via.RoundTrip(sent)
	if err != nil {
		return nil, explain(req, err)
	}
	if location := resp.Header.Get("Location"); location != "" {
		resp.Header.Set("Location", named.realLocation(req.URL, location))
	}
	resp.Request = req
	return resp, nil
}

// locate returns where u is really asked for.
func (n namedHost) locate(u *url.URL) *url.URL {
	if n.base == nil {
		return u
	}
	mapped := *u
	mapped.Scheme = n.base.Scheme
	mapped.Host = n.base.Host
	mapped.Path = n.prefix() + u.Path
	mapped.RawPath = n.prefix() + u.EscapedPath()
	return &mapped
}

func (n namedHost) prefix() string { return strings.TrimSuffix("/"+n.base.Path, "/") }

// realLocation keeps a mirror's own address out of what clients see and kreg.lock holds.
func (n namedHost) realLocation(asked *url.URL, location string) string {
	if n.base == nil {
		return location
	}
	target, err := n.locate(asked).Parse(location)
	if err != nil {
		return location
	}
	rest, isOwn := strings.CutPrefix(target.String(), n.base.Scheme+"://"+n.base.Host+n.prefix()+"/")
	if !isOwn {
		return location
	}
	return asked.Scheme + "://" + asked.Host + "/" + rest
}

func explain(req *http.Request, err error) error {
	if req.Context().Err() != nil {
		err = context.Cause(req.Context())
	}
	err = fmt.Errorf("%s %s: %w", req.Method, withoutQuery(req.URL), err)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; if a private CA signed it, add that to caFiles: in kreg.yaml", err)
	}
	return err
}
