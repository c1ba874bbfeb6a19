package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kreg-dev/kreg/internal/upstream/transport"
)

// maxGrants bounds the memory that requests for made-up repositories can take.
const maxGrants = 1024

// authorizer holds an endpoint's logins, and what servers have granted for them.
type authorizer struct {
	endpoint *endpoint
	// credential is the login that was configured. Without one, keychain is asked.
	credential Credential
	keychain   func(context.Context, string) Credential
	flights    singleflight.Group

	mu     sync.Mutex
	found  map[string]Credential // by host, from the keychain
	grants map[grantKey]grant
}

// grantKey keeps a grant at the origin that gave it.
type grantKey struct{ origin, repository string }

// grant is an Authorization header. It is empty if a challenge has no answer.
type grant struct {
	header  string
	expires time.Time
}

func newAuthorizer(e *endpoint, c Credential, keychain func(context.Context, string) Credential) *authorizer {
	return &authorizer{
		endpoint:   e,
		credential: c,
		keychain:   keychain,
		found:      map[string]Credential{},
		grants:     map[grantKey]grant{},
	}
}

// authTransport logs in for one repository. It sits below the client that
// follows redirects, so each host on the way gets its own login and no other.
type authTransport struct {
	*authorizer
	repository string
}

// RoundTrip answers a challenge once only, since a token can come with no rights.
func (t authTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	key := grantKey{origin: origin(req.URL), repository: t.repository}
	header := t.granted(key)
	resp, err := t.send(req, header)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusUnauthorized {
		return resp, nil
	}
	refusal := statusError(resp, t.secrets()...)

	header, err = t.renew(req.Context(), key, header, challenge{from: req.URL, header: resp.Header})
	if err != nil {
		return nil, t.advise(err, req.URL)
	}
	if header == "" {
		return nil, t.advise(refusal, req.URL)
	}
	resp, err = t.send(req, header)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusUnauthorized {
		refusal = statusError(resp, t.secrets()...)
		return nil, t.advise(refusal, req.URL)
	}
	return resp, nil
}

func (a *authorizer) send(req *http.Request, authorization string) (*http.Response, error) {
	if authorization != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", authorization)
	}
	return a.endpoint.roundTrip(req)
}

// granted returns the Authorization header for key, or "".
func (a *authorizer) granted(key grantKey) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	g := a.grants[key]
	if time.Now().After(g.expires) {
		return ""
	}
	return g.header
}

// renew returns an Authorization header in place of the one that was rejected.
// Requests that are rejected together share one token.
func (a *authorizer) renew(ctx context.Context, key grantKey, rejected string, c challenge) (string, error) {
	flightKey := key.origin + " " + key.repository + " " + rejected
	flight := a.flights.DoChan(flightKey, func() (any, error) {
		if header := a.granted(key); header != "" && header != rejected {
			return header, nil
		}
		// The fetch outlives a caller that gives up, since others may share it.
		silence := transport.SilenceError{Waited: a.endpoint.timeout}
		ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), silence.Waited, silence)
		defer cancel()
		g, err := a.answer(ctx, c, key.repository)
		if err != nil {
			return "", err
		}
		a.remember(key, g)
		return g.header, nil
	})
	select {
	case result := <-flight:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		a.flights.Forget(flightKey) // Its connection may be dead, so a retry starts another.
		return "", fmt.Errorf("waiting for a token: %w", context.Cause(ctx))
	}
}

func (a *authorizer) remember(key grantKey, g grant) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.grants) >= maxGrants {
		clear(a.grants)
	}
	a.grants[key] = g
}

// credentialFor returns the login for the server at u. A host that the registry
// redirects to gets a login of its own or none, and none in the clear.
func (a *authorizer) credentialFor(ctx context.Context, u *url.URL) Credential {
	own := a.isOwn(u)
	if own && !a.credential.isEmpty() {
		return a.credential
	}
	secure := u.Scheme == "https" || u.Scheme == defaultScheme(u.Host)
	if a.keychain == nil || (!own && !secure) {
		return Credential{}
	}
	host := u.Host
	if own {
		host = a.endpoint.base.Host
	}
	found, _, _ := a.flights.Do(host, func() (any, error) { return a.askKeychain(ctx, host), nil })
	return found.(Credential)
}

// isOwn reports whether u is at the endpoint's server, perhaps moved up to TLS.
func (a *authorizer) isOwn(u *url.URL) bool {
	base := a.endpoint.base
	return sameOrigin(u, base) || sameOrigin(u, &url.URL{Scheme: "https", Host: base.Host})
}

// askKeychain asks once for each host, since a credential helper is slow.
func (a *authorizer) askKeychain(ctx context.Context, host string) Credential {
	a.mu.Lock()
	c, asked := a.found[host]
	a.mu.Unlock()
	if asked {
		return c
	}
	c = a.keychain(ctx, host)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.found[host] = c
	return c
}

// secrets returns what an error must not quote, as it is and as a form has it.
func (a *authorizer) secrets() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var secrets []string
	add := func(c Credential) {
		for _, secret := range []string{c.Password, c.IdentityToken, c.RegistryToken} {
			secrets = append(secrets, secret, url.QueryEscape(secret))
		}
	}
	add(a.credential)
	for _, c := range a.found {
		add(c)
	}
	return secrets
}

// advise adds the next step to a refusal by the registry at u.
func (a *authorizer) advise(err error, u *url.URL) error {
	status, ok := errors.AsType[*StatusError](err)
	if !ok || !errors.Is(status, ErrDenied) {
		return err
	}
	advised := *status // The original may be shared with other callers.
	advised.advice = a.advice(u)
	return &advised
}

func (a *authorizer) advice(u *url.URL) string {
	const (
		anonymous = "the image does not exist or is private; check the name, or run "
		loggedIn  = "the image does not exist, or your login has expired or does not cover it; check the name, or repeat "
	)
	login := "docker login " + LoginHost(u.Host)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.isOwn(u) && !a.credential.isEmpty():
		// Only the daemon is given its logins, and it keeps them until it gets others.
		return loggedIn + login + " and then kreg up"
	case !a.found[u.Host].isEmpty():
		return loggedIn + login
	case a.keychain != nil:
		return anonymous + login
	}
	return anonymous + login + " and then kreg pull"
}
