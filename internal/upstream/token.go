package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

type token struct {
	header  string
	expires time.Time
}

// fetchToken asks the challenge's realm for the right to pull a repository.
func (e *endpoint) fetchToken(ctx context.Context, c challenge, credential Credential, repository string) (token, error) {
	req, err := e.tokenRequest(ctx, c, credential, repository)
	if err != nil {
		return token{}, err
	}
	asked := time.Now()
	resp, err := e.do(req)
	if err != nil {
		return token{}, err
	}
	if resp.StatusCode != http.StatusOK {
		status := statusError(resp, e.auth.secrets()...)
		if status.Status == http.StatusNotFound {
			// Not wrapped, since this says nothing about the image.
			return token{}, fmt.Errorf("no token service: %s", status.Error())
		}
		return token{}, status
	}
	defer resp.Body.Close()
	var answer struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		ExpiresIn   int32  `json:"expires_in"`
	}
	// A lifetime of the wrong type is no reason to refuse a good token.
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer)
	value := cmp.Or(answer.Token, answer.AccessToken)
	if value == "" {
		return token{}, fmt.Errorf("%s %s: the answer holds no token", req.Method, redact(req.URL))
	}
	lifetime := time.Duration(cmp.Or(answer.ExpiresIn, 60)) * time.Second
	return token{header: "Bearer " + value, expires: asked.Add(lifetime * 9 / 10)}, nil
}

func (e *endpoint) tokenRequest(ctx context.Context, c challenge, credential Credential, repository string) (*http.Request, error) {
	realm, err := e.base.Parse(c.realm)
	if err != nil || c.realm == "" || (realm.Scheme != "https" && realm.Scheme != "http") {
		return nil, fmt.Errorf("%s asks for a token but names no usable token service: %w", e.base.Host, ErrDenied)
	}
	if e.base.Scheme == "https" && realm.Scheme == "http" && credential != (Credential{}) {
		return nil, fmt.Errorf("%s wants its login sent unencrypted to %s, which kreg does not do: %w", e.base.Host, redact(realm), ErrDenied)
	}
	params := realm.Query()
	params.Set("scope", "repository:"+repository+":pull")
	if c.service != "" {
		params.Set("service", c.service)
	}
	if credential.IdentityToken != "" {
		params.Set("grant_type", "refresh_token")
		params.Set("refresh_token", credential.IdentityToken)
		params.Set("client_id", "kreg")
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, realm.String(), strings.NewReader(params.Encode()))
		if err != nil {
			return nil, err
		}
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		return req, nil
	}
	target := url.URL{Scheme: realm.Scheme, Host: realm.Host, Path: realm.Path, RawQuery: params.Encode()}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err == nil && credential.basic() != "" {
		req.Header.Set("Authorization", credential.basic())
	}
	return req, err
}
