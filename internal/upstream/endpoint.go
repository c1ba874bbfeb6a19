package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	maxAttempts  = 3
	maxRedirects = 10
)

var errRedirects = fmt.Errorf("more than %d redirects", maxRedirects)

// endpoint is one server with one login.
type endpoint struct {
	base      *url.URL
	http      *http.Client
	timeout   time.Duration
	userAgent string
	auth      *authorizer
}

func (c *Client) newEndpoint(u Upstream, via http.RoundTripper) (*endpoint, error) {
	base, err := ParseURL(u.URL)
	if err != nil {
		return nil, err
	}
	e := &endpoint{
		base:      base,
		http:      &http.Client{Transport: via, CheckRedirect: checkRedirect},
		timeout:   c.opts.Timeout,
		userAgent: c.opts.UserAgent,
	}
	e.auth = newAuthorizer(e, u.Credential, c.opts.Keychain)
	return e, nil
}

// checkRedirect keeps secrets at their origin. Go alone would pass
// Authorization on to a subdomain, another port or plain HTTP.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errRedirects
	}
	req.Header.Del("Referer")
	if !sameOrigin(req.URL, via[0].URL) {
		if req.Method == http.MethodPost {
			return http.ErrUseLastResponse // The body holds a refresh token.
		}
		req.Header.Del("Authorization")
	}
	return nil
}

// request is a read from one repository.
type request struct {
	method     string
	url        *url.URL
	repository string
	header     http.Header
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
	ctx, cancel := context.WithTimeoutCause(ctx, e.timeout, e.silence(e.timeout))
	defer cancel()
	var doc document
	err := e.retry(ctx, func() error {
		resp, err := e.send(ctx, r)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		doc = document{url: resp.Request.URL, header: resp.Header, size: resp.ContentLength}
		doc.body, err = io.ReadAll(io.LimitReader(resp.Body, limit+1))
		if max(doc.size, int64(len(doc.body))) > limit {
			err = tooLargeError{limit}
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", r.method, redact(r.url), err)
		}
		return nil
	})
	return doc, err
}

func (e *endpoint) silence(d time.Duration) error {
	return fmt.Errorf("%s sent nothing for %s: %w", e.base.Host, d, context.DeadlineExceeded)
}

// send makes one attempt, and returns a successful response or an error. It
// answers a challenge once only, since a token can come with no rights.
func (e *endpoint) send(ctx context.Context, r request) (*http.Response, error) {
	rejected := ""
	for challenged := false; ; challenged = true {
		req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), nil)
		if err != nil {
			return nil, err
		}
		if r.header != nil {
			req.Header = r.header.Clone()
		}
		var authorization string
		if sameOrigin(r.url, e.base) {
			if authorization, err = e.auth.header(ctx, r.repository, rejected); err != nil {
				return nil, e.auth.advise(err)
			}
		}
		if authorization != "" {
			req.Header.Set("Authorization", authorization)
		}
		resp, err := e.do(req)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode < 300 {
			return resp, nil
		}
		status := statusError(resp, e.auth.secrets()...)
		// Only the registry may say where its login goes, not a host that it
		// redirects to.
		if challenged || resp.StatusCode != http.StatusUnauthorized ||
			!sameOrigin(resp.Request.URL, e.base) || !e.auth.learn(ctx, resp.Header) {
			return nil, e.auth.advise(status)
		}
		rejected = authorization
	}
}

// do is http.Client.Do with errors that quote no signed URL.
func (e *endpoint) do(req *http.Request) (*http.Response, error) {
	req.Header.Set("User-Agent", e.userAgent)
	resp, err := e.http.Do(req)
	failure, ok := errors.AsType[*url.Error](err)
	if !ok {
		return resp, err
	}
	at := req.URL
	if last, err := req.URL.Parse(failure.URL); err == nil {
		at = last
	}
	advice := ""
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		advice = "; if a private CA signed it, add that to caFiles: in kreg.yaml"
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		advice = "; give the upstream a URL that starts with http://"
	}
	return nil, fmt.Errorf("%s %s: %w%s", req.Method, redact(at), failure.Err, advice)
}
