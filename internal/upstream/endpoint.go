package upstream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"github.com/kreg-dev/kreg/internal/upstream/ranges"
)

const maxRedirects = 10

var (
	errRedirects     = fmt.Errorf("more than %d redirects", maxRedirects)
	errLoginRedirect = fmt.Errorf("kreg does not send a login on to another host: %w", ErrDenied)
)

// endpoint is one server with one login.
type endpoint struct {
	base *url.URL
	// http adds no login.
	http      *http.Client
	userAgent string
	auth      *authorizer
	splitter  *ranges.Splitter

	timeout     time.Duration
	retryWindow time.Duration
	outages     *outages
	log         logrus.FieldLogger
	// warnings keeps parallel requests from each reporting the same wait.
	warnings rate.Sometimes
}

func (c *Client) newEndpoint(u Upstream, via http.RoundTripper) (*endpoint, error) {
	base, err := ParseURL(u.URL)
	if err != nil {
		return nil, err
	}
	e := &endpoint{
		base:        base,
		http:        &http.Client{Transport: via},
		userAgent:   c.opts.UserAgent,
		splitter:    c.splitter,
		timeout:     c.opts.Timeout,
		retryWindow: retryWindow,
		outages:     newOutages(c.opts.OutageMemory),
		log:         c.opts.Log,
		warnings:    rate.Sometimes{Interval: 30 * time.Second},
	}
	e.auth = newAuthorizer(e, u.Credential, c.opts.Keychain)
	return e, nil
}

// request is a read from one repository.
type request struct {
	method     string
	url        *url.URL
	repository string
	header     http.Header
	// once forbids retries.
	once bool
}

// document is a small response, read whole.
type document struct {
	url    *url.URL
	header http.Header
	size   int64
	body   []byte
}

type tooLargeError struct{ limit int64 }

func (e tooLargeError) Error() string {
	return fmt.Sprintf("the answer is larger than the limit of %d MiB", e.limit>>20)
}

// fetch reads a response of at most limit bytes within the time-out.
func (e *endpoint) fetch(ctx context.Context, r request, limit int64) (document, error) {
	var body []byte
	resp, err := e.do(ctx, r, e.timeout, func(resp *http.Response) (err error) {
		body, err = readBody(resp, limit)
		return err
	})
	if err != nil {
		return document{}, err
	}
	defer resp.Body.Close()
	return document{url: resp.Request.URL, header: resp.Header, size: resp.ContentLength, body: body}, nil
}

func readBody(resp *http.Response, limit int64) ([]byte, error) {
	if resp.ContentLength > limit {
		return nil, tooLargeError{limit}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if int64(len(body)) > limit {
		return nil, tooLargeError{limit}
	}
	return body, err
}

// send follows redirects and challenges, and returns a successful response or an
// error.
func (e *endpoint) send(ctx context.Context, r request) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header = r.header.Clone()
	client := http.Client{Transport: authTransport{e.auth, r.repository}, CheckRedirect: checkRedirect}
	resp, err := client.Do(req)
	if err != nil {
		return nil, failedRequest(r.method, r.url, err)
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		status := statusError(resp, e.auth.secrets()...)
		return nil, e.auth.advise(status, e.base)
	}
	return resp, nil
}

// roundTrip is the way of every request to the registry, its token service and
// the hosts that they redirect to.
func (e *endpoint) roundTrip(req *http.Request) (*http.Response, error) {
	if err := e.outages.check(req.URL.Host); err != nil {
		return nil, &requestError{method: req.Method, url: req.URL, cause: err}
	}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", e.userAgent)
	return e.http.Transport.RoundTrip(req)
}

// checkRedirect keeps secrets at their origin. Go alone would pass
// Authorization on to a subdomain, another port or plain HTTP.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errRedirects
	}
	req.Header.Del("Referer")
	if sameOrigin(req.URL, via[0].URL) {
		return nil
	}
	if req.Method == http.MethodPost {
		return errLoginRedirect // The body holds the login.
	}
	req.Header.Del("Authorization")
	return nil
}
