package upstream

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// Credential is a login, in the forms that Docker's configuration has. It goes
// to its registry and to the token service that this registry names, only.
type Credential struct {
	Username string
	Password string
	// IdentityToken is an OAuth refresh token.
	IdentityToken string
	// RegistryToken is a bearer token to use as it is.
	RegistryToken string
}

// String keeps a login out of logs.
func (Credential) String() string { return "REDACTED" }

// GoString keeps a login out of logs.
func (c Credential) GoString() string { return c.String() }

func (c Credential) basic() string {
	if c.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
}

// maxTokens bounds the memory that requests for made-up repositories can take.
const maxTokens = 1024

// authorizer remembers an endpoint's challenge and its tokens, so that only the
// first request costs a 401.
type authorizer struct {
	endpoint *endpoint
	keychain func(context.Context, string) Credential
	lookup   sync.Once
	flights  singleflight.Group

	mu         sync.Mutex
	credential Credential
	challenge  challenge
	tokens     map[string]token // by repository
}

func newAuthorizer(e *endpoint, c Credential, keychain func(context.Context, string) Credential) *authorizer {
	if c != (Credential{}) {
		keychain = nil
	}
	return &authorizer{endpoint: e, credential: c, keychain: keychain, tokens: map[string]token{}}
}

// learn takes note of a 401, and reports whether asking again can help.
func (a *authorizer) learn(ctx context.Context, header http.Header) bool {
	c := parseChallenge(header)
	if c.scheme == "" {
		return false
	}
	if a.keychain != nil {
		a.lookup.Do(func() {
			found := a.keychain(ctx, a.endpoint.base.Host)
			a.mu.Lock()
			defer a.mu.Unlock()
			a.credential = found
		})
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.challenge = c
	return c.scheme == "bearer" || a.credential.basic() != ""
}

// header returns the Authorization for a repository, other than a token that
// the registry has just rejected.
func (a *authorizer) header(ctx context.Context, repository, rejected string) (string, error) {
	a.mu.Lock()
	c, credential := a.challenge, a.credential
	a.mu.Unlock()
	switch {
	case c.scheme == "":
		return "", nil
	case c.scheme == "basic":
		return credential.basic(), nil
	case credential.RegistryToken != "":
		return "Bearer " + credential.RegistryToken, nil
	}
	// The fetch outlives a caller that gives up, since others may share it.
	result := a.flights.DoChan(repository+" "+rejected, func() (any, error) {
		return a.bearer(context.WithoutCancel(ctx), c, credential, repository, rejected)
	})
	select {
	case r := <-result:
		header, _ := r.Val.(string)
		return header, r.Err
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for a token: %w", context.Cause(ctx))
	}
}

func (a *authorizer) bearer(ctx context.Context, c challenge, credential Credential, repository, rejected string) (string, error) {
	a.mu.Lock()
	t := a.tokens[repository]
	a.mu.Unlock()
	if t.header != rejected && time.Now().Before(t.expires) {
		return t.header, nil
	}
	ctx, cancel := context.WithTimeout(ctx, a.endpoint.timeout/2)
	defer cancel()
	t, err := a.endpoint.fetchToken(ctx, c, credential, repository)
	if errors.Is(err, ErrDenied) && credential != (Credential{}) {
		// An expired login must not block a public image.
		if anonymous, anonymousErr := a.endpoint.fetchToken(ctx, c, Credential{}, repository); anonymousErr == nil {
			t, err = anonymous, nil
		}
	}
	if err != nil {
		return "", err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.tokens) >= maxTokens {
		clear(a.tokens)
	}
	a.tokens[repository] = t
	return t.header, nil
}

func (a *authorizer) secrets() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return []string{a.credential.Password, a.credential.IdentityToken, a.credential.RegistryToken}
}

// advise adds the next step to a refusal.
func (a *authorizer) advise(err error) error {
	status, ok := errors.AsType[*StatusError](err)
	if !ok || !errors.Is(status, ErrDenied) {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	advised := *status // The original may be shared with other callers.
	login := "docker login " + LoginHost(a.endpoint.base.Host)
	switch {
	case a.credential != (Credential{}):
		advised.advice = "the image does not exist or your login does not cover it; check the name, or repeat " + login
	case a.keychain != nil:
		advised.advice = "the image does not exist or is private; check the name, or run " + login
	default:
		advised.advice = "the image does not exist or is private; check the name, or run " + login + " and then kreg pull"
	}
	return &advised
}

// LoginHost is the name under which docker login knows a server.
func LoginHost(host string) string {
	if host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}
