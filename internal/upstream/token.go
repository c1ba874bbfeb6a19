package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/containerd/containerd/v2/core/remotes/docker/auth"
)

const (
	// defaultTokenSeconds is the lifetime of a token that states none.
	defaultTokenSeconds = 60
	// loginLifetime is how long a login that is no token is sent unasked.
	loginLifetime = time.Hour
	maxTokenBytes = 1 << 20
)

// challenge is a 401.
type challenge struct {
	from   *url.URL
	header http.Header
}

// answer prefers Bearer to Basic, and ignores other schemes.
func (a *authorizer) answer(ctx context.Context, c challenge, repository string) (grant, error) {
	for _, offer := range auth.ParseAuthHeader(c.header) {
		switch offer.Scheme {
		case auth.BearerAuth:
			return a.answerBearer(ctx, c.from, offer, repository)
		case auth.BasicAuth:
			login := a.credentialFor(ctx, c.from)
			return grant{header: login.basic(), expires: time.Now().Add(loginLifetime)}, nil
		}
	}
	return grant{}, nil
}

func (a *authorizer) answerBearer(
	ctx context.Context, from *url.URL, offer auth.Challenge, repository string,
) (grant, error) {
	login := a.credentialFor(ctx, from)
	if login.RegistryToken != "" {
		return grant{header: "Bearer " + login.RegistryToken, expires: time.Now().Add(loginLifetime)}, nil
	}
	service, err := a.tokenService(ctx, from, offer, repository)
	if err != nil {
		return grant{}, err
	}
	g, err := service.fetch(ctx, login)
	if errors.Is(err, ErrDenied) && !login.isEmpty() {
		// An expired login must not block a public image.
		if anonymous, err := service.fetch(ctx, Credential{}); err == nil {
			return anonymous, nil
		}
	}
	return g, err
}

// tokenService is where a challenge sends its client, and what to ask for there.
type tokenService struct {
	client   *http.Client
	registry *url.URL
	realm    *url.URL
	options  auth.TokenOptions
}

func (a *authorizer) tokenService(
	ctx context.Context, from *url.URL, offer auth.Challenge, repository string,
) (tokenService, error) {
	unusable := fmt.Errorf("%s asks for a token but names no usable token service: %w", from.Host, ErrDenied)
	options, err := auth.GenerateTokenOptions(ctx, from.Host, "", "", offer)
	if err != nil || options.Realm == "" {
		return tokenService{}, unusable
	}
	realm, err := from.Parse(options.Realm)
	if err != nil || (realm.Scheme != "https" && realm.Scheme != "http") {
		return tokenService{}, unusable
	}
	options.Realm = realm.String()

	// Behind a redirect the repository may have another name, which only the challenge knows.
	options.Scopes = slices.DeleteFunc(options.Scopes, func(scope string) bool { return scope == "" })
	pull := "repository:" + repository + ":pull"
	if len(options.Scopes) == 0 || (a.isOwn(from) && !slices.Contains(options.Scopes, pull)) {
		options.Scopes = append(options.Scopes, pull)
	}
	client := &http.Client{Transport: tokenTransport{a}, CheckRedirect: checkRedirect}
	return tokenService{client: client, registry: from, realm: realm, options: options}, nil
}

// fetch gets a token for a login, which may be empty.
func (s tokenService) fetch(ctx context.Context, login Credential) (grant, error) {
	if s.registry.Scheme == "https" && s.realm.Scheme == "http" && !login.isEmpty() {
		return grant{}, fmt.Errorf("%s wants its login sent unencrypted to %s, which kreg does not do: %w",
			s.registry.Host, redact(s.realm), ErrDenied)
	}
	if login.IdentityToken != "" {
		s.options.Secret = login.IdentityToken
		return s.post(ctx)
	}
	s.options.Username = login.Username
	s.options.Secret = login.Password
	g, err := s.get(ctx)
	// Docker asks by GET and containerd by POST, so a service may know only one.
	wrongMethod := errors.Is(err, errNoTokenService) ||
		hasStatus(err, http.StatusBadRequest, http.StatusUnauthorized, http.StatusMethodNotAllowed)
	if wrongMethod && login.Password != "" {
		if posted, err := s.post(ctx); err == nil {
			return posted, nil
		}
	}
	return g, err
}

func (s tokenService) get(ctx context.Context) (grant, error) {
	token, err := auth.FetchToken(ctx, s.client, nil, s.options)
	if err != nil {
		return grant{}, failedRequest(http.MethodGet, s.realm, err)
	}
	return bearerGrant(token.Token, token.ExpiresInSeconds), nil
}

func (s tokenService) post(ctx context.Context) (grant, error) {
	token, err := auth.FetchTokenWithOAuth(ctx, s.client, nil, "kreg", s.options)
	if err != nil {
		return grant{}, failedRequest(http.MethodPost, s.realm, err)
	}
	return bearerGrant(token.AccessToken, token.ExpiresInSeconds), nil
}

// bearerGrant ends a little before its token, since not every registry answers
// an expired token with a new challenge.
func bearerGrant(token string, seconds int) grant {
	lifetime := time.Duration(cmp.Or(seconds, defaultTokenSeconds)) * time.Second
	return grant{header: "Bearer " + token, expires: time.Now().Add(lifetime - lifetime/10)}
}

var errNoTokenService = errors.New("no token service")

// tokenTransport bounds a token service's answers, and turns its failures into
// errors that hold no secret.
type tokenTransport struct{ *authorizer }

func (t tokenTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.endpoint.roundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode < http.StatusBadRequest {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxTokenBytes)
		return resp, nil
	}
	status := statusError(resp, t.secrets()...)
	if status.Status == http.StatusNotFound {
		// The status is not wrapped, since it says nothing about the image.
		return nil, fmt.Errorf("%w: 404 Not Found", errNoTokenService)
	}
	return nil, status
}
