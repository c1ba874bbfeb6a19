package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestLogins(t *testing.T) {
	type options = mockregistry.Options
	good, stale := Credential{Username: "me", Password: "hunter2"}, Credential{Username: "me", Password: "hunter1"}
	for name, c := range map[string]struct {
		mock   options
		login  Credential
		denied bool
	}{
		"basic":                  {options{}, good, false},
		"basic, wrong":           {options{}, stale, true},
		"basic, none":            {options{}, Credential{}, true},
		"token":                  {options{Token: true}, good, false},
		"refresh token":          {options{Token: true}, Credential{IdentityToken: "hunter2"}, false},
		"token with no rights":   {options{Token: true}, Credential{}, true},
		"expired, private image": {options{Token: true}, stale, true},
		"expired, public image":  {options{Token: true, Public: true}, stale, false},
	} {
		t.Run(name, func(t *testing.T) {
			c.mock.Username, c.mock.Password = good.Username, good.Password
			mock := mockregistry.Start(t, c.mock)
			mock.Image("t/app:1")
			_, err := repositoryAt(t, Upstream{URL: mock.URL, Credential: c.login}).Manifest(t.Context(), "1")
			if c.denied && (!errors.Is(err, ErrDenied) || !strings.Contains(err.Error(), "docker login")) || !c.denied && err != nil {
				t.Errorf("got %v, want denied=%t", err, c.denied)
			}
			if n := mock.Count("", "/manifests/"); n > 2 {
				t.Errorf("asked %d times", n)
			}
		})
	}
}

func TestTokenIsSharedAndRenewed(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{Token: true, Username: "me", Password: "pw"})
	mock.Image("t/app:1")
	var asked []string
	r := newClient(t, Options{
		Upstreams: map[string]Upstream{"quay.io": {URL: mock.URL}},
		Keychain: func(_ context.Context, host string) Credential {
			asked = append(asked, host)
			return Credential{Username: "me", Password: "pw"}
		},
	}).Repository("quay.io", "t/app")
	for round := 1; round <= 2; round++ {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				if _, err := r.Head(t.Context(), "1"); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if n := mock.Count("", "/token"); n != round {
			t.Errorf("%d tokens fetched, want %d", n, round)
		}
		mock.RevokeTokens()
	}
	if len(asked) != 1 || asked[0] != mock.Host {
		t.Errorf("the keychain was asked for %v, want only the mirror's host", asked)
	}
}

func TestRedirectKeepsLoginAtItsOrigin(t *testing.T) {
	first := &http.Request{URL: expect.Must(url.Parse("https://quay.io/v2/"))}
	for target, kept := range map[string]bool{
		"https://quay.io/x": true, "https://QUAY.io:443/x": true,
		"https://cdn01.quay.io/x": false, "https://quay.io:8443/x": false, "http://quay.io/x": false, "http://quay.io:443/x": false,
	} {
		req := &http.Request{URL: expect.Must(url.Parse(target)), Header: http.Header{"Authorization": {"x"}}}
		if err := checkRedirect(req, []*http.Request{first}); err != nil || (req.Header.Get("Authorization") != "") != kept {
			t.Errorf("%s: header %v, error %v, want kept=%t", target, req.Header, err, kept)
		}
	}
}

func TestAnotherHostCannotAskForTheLogin(t *testing.T) {
	other := mockregistry.Start(t, mockregistry.Options{Token: true})
	mock := mockregistry.Start(t, mockregistry.Options{Username: "me", Password: "pw"})
	mock.Fail(mockregistry.Fault{Status: 307, Header: map[string]string{"Location": other.URL + "/v2/t/app/manifests/1"}})
	_, err := repositoryAt(t, Upstream{URL: mock.URL, Credential: Credential{Username: "me", Password: "pw"}}).Head(t.Context(), "1")
	got := other.Requests()
	if !errors.Is(err, ErrDenied) || len(got) != 1 || got[0].Header.Get("Authorization") != "" || got[0].Header.Get("Accept") != acceptManifests {
		t.Errorf("error %v; the other host got %v", err, got)
	}
}

func TestErrorsHideSecrets(t *testing.T) {
	login := Credential{Username: "me", Password: "hunter2"}
	mock := mockregistry.Start(t, mockregistry.Options{Username: "me", Password: "hunter2"})
	mock.Fail(mockregistry.Fault{Status: 400, Body: "bad: hunter2 " + login.basic()})
	u := Upstream{URL: mock.URL, Credential: login}
	_, err := repositoryAt(t, u).Manifest(t.Context(), "1")
	if text := fmt.Sprintf("%v %+v %#v", err, u, u); strings.Contains(text, "hunter2") || !strings.Contains(text, "bad: REDACTED Basic REDACTED") {
		t.Error(text)
	}
}
