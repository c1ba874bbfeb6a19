package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/kreg-dev/kreg/internal/upstream"
)

const maxRedirects = 10

// Request is a read that may be sent again, to wherever it is redirected.
type Request struct {
	// Method defaults to GET.
	Method string
	URL    string
	// Header may hold credentials. They go to URL's own scheme, host and port only.
	Header http.Header
	Body   []byte
	// ETag is that of a copy whose lasting address was ETagFrom. If both still hold, the answer is a 304.
	ETag, ETagFrom string
}

// Response is the last answer in a chain of redirects, whatever its status. The caller closes its Body.
type Response struct {
	*http.Response
	// From is the last lasting address on the way, or empty if that is the one asked for.
	From string
	// Private says that credentials were sent.
	Private bool
}

// Err returns nil for a 200, and otherwise an [upstream.StatusError], which matches [upstream.ErrNotFound] for a 404.
func (r *Response) Err() error {
	if r.StatusCode == http.StatusOK {
		return nil
	}
	return &upstream.StatusError{Method: r.Request.Method, URL: withoutQuery(r.Request.URL), Status: r.StatusCode}
}

// Do follows redirects. A raw file of a branch is read at the branch's commit.
// It asks for no compression unless the header does.
func (c *Client) Do(ctx context.Context, request Request) (*Response, error) {
	first, err := url.Parse(request.URL)
	if err != nil || !isHTTP(first) {
		return nil, errors.New("an address must start with https:// or http:// and a host")
	}
	_, isSigned := Name(first)
	chain := chain{client: c, request: request, first: first, private: isSigned || HasCredentials(request.Header)}
	target := first
	for range maxRedirects + 1 {
		resp, err := chain.visit(ctx, target)
		if err != nil {
			return nil, err
		}
		if !isRedirect(resp) {
			return &Response{Response: resp, From: chain.from, Private: chain.private}, nil
		}
		discard(resp)
		next, err := target.Parse(resp.Header.Get("Location"))
		if err != nil || !isHTTP(next) {
			return nil, fmt.Errorf("%s redirects to something that is not an HTTP address", withoutQuery(target))
		}
		target = next
		chain.noteRedirect(target)
	}
	return nil, fmt.Errorf("%s: more than %d redirects", withoutQuery(first), maxRedirects)
}

// chain is one request on its way through redirects.
type chain struct {
	client  *Client
	request Request
	first   *url.URL

	from    string
	private bool
	// expiring says that the way has led through an address that will not last, so no later one is trusted to.
	expiring bool
}

// noteRedirect takes any query for a signature, since one that is missed would be locked.
func (c *chain) noteRedirect(target *url.URL) {
	c.expiring = c.expiring || target.RawQuery != "" || target.User != nil
	if c.expiring {
		return
	}
	c.from = withoutQuery(target)
	if c.from == withoutQuery(c.first) {
		c.from = ""
	}
}

func (c *chain) visit(ctx context.Context, target *url.URL) (*http.Response, error) {
	if resp := c.visitCommit(ctx, target); resp != nil {
		return resp, nil
	}
	header := c.headerFor(target, c.from)
	resp, err := c.send(ctx, target, header)
	if err != nil {
		return nil, err
	}
	login := c.client.loginFor(target)
	if resp.StatusCode != http.StatusUnauthorized || login == "" || header.Get("Authorization") != "" {
		return resp, nil
	}
	discard(resp)
	c.private = true
	header.Set("Authorization", login)
	return c.send(ctx, target, header)
}

// visitCommit returns nil unless target is a raw file of a branch, and can be read at its commit.
func (c *chain) visitCommit(ctx context.Context, target *url.URL) *http.Response {
	if c.expiring || target.RawQuery != "" {
		return nil
	}
	atCommit := c.client.atCommit(ctx, target, c.headerFor)
	if atCommit == nil {
		return nil
	}
	resp, err := c.send(ctx, atCommit, c.headerFor(atCommit, atCommit.String()))
	if err != nil {
		return nil
	}
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotModified {
		discard(resp)
		return nil
	}
	c.from = atCommit.String()
	return resp
}

// headerFor returns the header for one address on the way, where from is the last lasting one.
func (c *chain) headerFor(target *url.URL, from string) http.Header {
	header := withoutCredentials(c.request.Header)
	if keepsCredentials(c.first, target) && c.request.Header != nil {
		header = c.request.Header.Clone()
	}
	if password, ok := target.User.Password(); ok {
		header.Set("Authorization", basicAuth(target.User.Username(), password))
	}
	if c.request.ETag != "" && c.request.ETagFrom == from {
		header.Set("If-None-Match", c.request.ETag)
	}
	header.Set("Accept-Encoding", cmp.Or(header.Get("Accept-Encoding"), "identity"))
	return header
}

func (c *chain) send(ctx context.Context, target *url.URL, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, c.request.Method, target.String(), bytes.NewReader(c.request.Body))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be asked for", withoutQuery(target))
	}
	req.Header = header
	return c.client.RoundTrip(req)
}

// keepsCredentials allows the same server, also when it moves the client up to TLS.
func keepsCredentials(first, target *url.URL) bool {
	return Host(first) == Host(target) && (first.Scheme == target.Scheme || target.Scheme == "https")
}

// loginFor returns the Authorization header from the settings, or "". A host that
// is at its own address gets none in the clear.
func (c *Client) loginFor(target *url.URL) string {
	named := c.named[Host(target)]
	switch {
	case named.base == nil && target.Scheme != "https":
		return ""
	case named.login.RegistryToken != "":
		return "Bearer " + named.login.RegistryToken
	case named.login.Password != "":
		return basicAuth(named.login.Username, named.login.Password)
	}
	return ""
}

func basicAuth(user, password string) string {
	req := http.Request{Header: http.Header{}}
	req.SetBasicAuth(user, password)
	return req.Header.Get("Authorization")
}

func isHTTP(u *url.URL) bool { return u.Host != "" && (u.Scheme == "https" || u.Scheme == "http") }

func isRedirect(resp *http.Response) bool {
	redirects := []int{
		http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
	}
	return slices.Contains(redirects, resp.StatusCode) && resp.Header.Get("Location") != ""
}

// discard reads a short body to its end, so that its connection can be used again.
func discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	_ = resp.Body.Close()
}

// HeaderFor returns the header of a request for one address as it may be sent to another.
func HeaderFor(first, target string, header http.Header) http.Header {
	if SameServer(first, target) {
		return header
	}
	return withoutCredentials(header)
}

// SameServer reports whether the credentials for one address may go to another.
func SameServer(first, target string) bool {
	firstURL, firstErr := url.Parse(first)
	targetURL, targetErr := url.Parse(target)
	return firstErr == nil && targetErr == nil && keepsCredentials(firstURL, targetURL)
}
