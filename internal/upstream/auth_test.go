package upstream

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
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

// redirectTo makes from a vanity host for the image elsewhere/app:1 of to.
func redirectTo(from, to *mockregistry.Server) {
	location := to.URL + "/v2/elsewhere/app/manifests/1"
	from.Fail(mockregistry.Fault{Path: "/manifests/", Status: 307, Header: map[string]string{"Location": location}})
}

func TestAnotherHostCannotAskForTheLogin(t *testing.T) {
	login := Credential{Username: "me", Password: "pw"}
	for _, token := range []bool{false, true} {
		other := mockregistry.Start(t, mockregistry.Options{Token: token, Username: "me", Password: "pw"})
		other.Image("elsewhere/app:1")
		mock := mockregistry.Start(t, mockregistry.Options{Username: "me", Password: "pw"})
		redirectTo(mock, other)
		_, err := repositoryAt(t, Upstream{URL: mock.URL, Credential: login}).Head(t.Context(), "1")
		got := other.Requests()
		if !errors.Is(err, ErrDenied) || got[0].Header.Get("Authorization") != "" || got[0].Header.Get("Accept") != acceptManifests {
			t.Errorf("error %v; the other host got %v", err, got)
		}
		if other.Count("POST", "") > 0 || strings.Contains(fmt.Sprint(got), login.basic()) {
			t.Errorf("the other host got the login: %v", got)
		}
		expect.Error(t, err, "docker login "+other.Host)
	}
}

func TestChallengeAfterARedirect(t *testing.T) {
	other := mockregistry.Start(t, mockregistry.Options{Token: true})
	img := other.Image("elsewhere/app:1")
	vanity := mockregistry.Start(t, mockregistry.Options{Token: true})
	redirectTo(vanity, other)
	r := repositoryAt(t, Upstream{URL: vanity.URL})
	for range 2 {
		expect.Equal(t, "the digest", expect.Must(r.Head(t.Context(), "1")).Digest, digestOf(img))
	}
	expect.Equal(t, "tokens", []int{vanity.Count("", "/token"), other.Count("", "/token")}, []int{1, 1})
	expect.Equal(t, "the scope", other.Requests()[1].Query["scope"], []string{"repository:elsewhere/app:pull,push"})
}

func TestHostBehindARedirectGetsItsOwnLogin(t *testing.T) {
	other := mockregistry.Start(t, mockregistry.Options{Username: "me", Password: "theirs"})
	other.Image("elsewhere/app:1")
	vanity := mockregistry.Start(t, mockregistry.Options{Username: "me", Password: "ours"})
	redirectTo(vanity, other)
	passwords := map[string]string{vanity.Host: "ours", other.Host: "theirs"}
	keychain := func(_ context.Context, host string) Credential {
		return Credential{Username: "me", Password: passwords[host]}
	}
	_, err := newClient(t, Options{AllowPrivate: true, Keychain: keychain}).Repository(vanity.Host, "t/app").Head(t.Context(), "1")
	expect.OK(t, err)
}

func TestWhichServersGetALogin(t *testing.T) {
	c := newClient(t, Options{
		Upstreams: map[string]Upstream{"quay.io": {URL: "http://mirror.test", Credential: Credential{Username: "configured"}}},
		Keychain:  func(_ context.Context, host string) Credential { return Credential{Username: "for " + host} },
	})
	for target, want := range map[string]string{
		"http://mirror.test:80":    "configured",
		"https://mirror.test":      "configured",
		"https://mirror.test:8443": "for mirror.test:8443",
		"https://cdn.mirror.test":  "for cdn.mirror.test",
		"http://other.test":        "",
	} {
		got := c.named["quay.io"].auth.credentialFor(t.Context(), expect.Must(url.Parse(target)))
		expect.Equal(t, target, got.Username, want)
	}
}

func TestChallenges(t *testing.T) {
	const own = "repository:t/app:pull"
	for name, c := range map[string]struct {
		headers []string
		scopes  []string
	}{
		"no scope":            {[]string{`Bearer realm="/token"`}, []string{own}},
		"an empty scope":      {[]string{`Bearer realm="/token",scope=""`}, []string{own}},
		"the same scope":      {[]string{`Bearer realm="/token",scope="` + own + `"`}, []string{own}},
		"a scope of its own":  {[]string{`Bearer scope="aws",realm="/token"`}, []string{"aws", own}},
		"a comma in a scope":  {[]string{`Bearer scope="repository:a:pull,push b",realm="/token"`}, []string{"repository:a:pull,push", "b", own}},
		"other case":          {[]string{`bearer Realm="/token"`}, []string{own}},
		"Bearer over others":  {[]string{`Negotiate`, `Basic realm="b"`, `Bearer realm="/token"`}, []string{own}},
		"Bearer only in name": {[]string{`Basic realm="x, Bearer y"`}, nil},
		"an unknown scheme":   {[]string{`Negotiate`}, nil},
		"no realm":            {[]string{`Bearer service="s"`}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var scopes []string
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/token":
					scopes = r.URL.Query()["scope"]
					_, _ = io.WriteString(w, `{"token":"t"}`)
				case r.Header.Get("Authorization") == "Bearer t":
					_, _ = io.WriteString(w, `{"schemaVersion":2}`)
				default:
					w.Header()["Www-Authenticate"] = c.headers
					w.WriteHeader(http.StatusUnauthorized)
				}
			}))
			_, err := repositoryAt(t, Upstream{URL: server.URL}).Manifest(t.Context(), "1")
			server.Close()
			expect.Equal(t, "the scopes", scopes, c.scopes)
			if c.scopes != nil {
				expect.OK(t, err)
			} else if !errors.Is(err, ErrDenied) {
				t.Errorf("got %v, want a refusal", err)
			}
		})
	}
}

func TestTokenServiceThatTakesOnlyPost(t *testing.T) {
	for _, status := range []int{400, 401, 404, 405} {
		mock := mockregistry.Start(t, mockregistry.Options{Token: true, Username: "me", Password: "pw"})
		mock.Image("t/app:1")
		mock.Fail(mockregistry.Fault{Method: "GET", Path: "/token", Status: status})
		_, err := repositoryAt(t, Upstream{URL: mock.URL, Credential: Credential{Username: "me", Password: "pw"}}).Head(t.Context(), "1")
		expect.OK(t, err)
	}
}

func TestTokenServiceFailures(t *testing.T) {
	other := mockregistry.Start(t, mockregistry.Options{})
	for name, c := range map[string]struct {
		fault mockregistry.Fault
		text  string
	}{
		"missing":  {mockregistry.Fault{Status: 404}, "no token service"},
		"no token": {mockregistry.Fault{Status: 200, Body: "{}"}, "did not include a token"},
		"endless":  {mockregistry.Fault{Status: 200, Body: strings.Repeat(" ", 2*maxTokenBytes)}, "too large"},
		"echo":     {mockregistry.Fault{Status: 400, Body: "bad: hunter%2F2 hunter/2"}, "bad: REDACTED REDACTED"},
		"redirect": {mockregistry.Fault{Status: 307, Header: map[string]string{"Location": other.URL + "/?key=hunter"}, Method: "POST"}, "another host"},
	} {
		t.Run(name, func(t *testing.T) {
			mock := mockregistry.Start(t, mockregistry.Options{Token: true})
			c.fault.Path = "/token"
			mock.Fail(c.fault)
			mock.Fail(mockregistry.Fault{Path: "/token", Status: 403})
			_, err := repositoryAt(t, Upstream{URL: mock.URL, Credential: Credential{IdentityToken: "hunter/2"}}).Head(t.Context(), "1")
			expect.Error(t, err, c.text)
			if errors.Is(err, ErrNotFound) || strings.Contains(err.Error(), "hunter") || other.Count("", "") > 0 {
				t.Errorf("got %v; another host got %v", err, other.Requests())
			}
		})
	}
}

func TestLoginIsNotSentToAnUnencryptedTokenService(t *testing.T) {
	plain := mockregistry.Start(t, mockregistry.Options{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.Header().Set("Www-Authenticate", `Bearer realm="`+plain.URL+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, `{"schemaVersion":2}`)
	}))
	defer server.Close()
	c := newClient(t, Options{
		Upstreams: map[string]Upstream{"quay.io": {URL: server.URL, Credential: Credential{Username: "me", Password: "pw"}}},
		CAs:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	})
	_, err := c.Repository("quay.io", "t/app").Manifest(t.Context(), "1")
	expect.OK(t, err)
	if got := plain.Requests(); len(got) != 1 || got[0].Method != http.MethodGet || got[0].Header.Get("Authorization") != "" {
		t.Errorf("the token service got %v, want one anonymous request", got)
	}
}

func TestAdviceFitsWhoseLoginItIs(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{Token: true, Username: "me", Password: "new"})
	expired := Credential{Username: "me", Password: "old"}
	keychain := func(c Credential) func(context.Context, string) Credential {
		return func(context.Context, string) Credential { return c }
	}
	login := "docker login " + mock.Host
	for want, opts := range map[string]Options{
		"repeat " + login + " and then kreg up": {Upstreams: map[string]Upstream{mock.Host: {Credential: expired}}},
		"run " + login + " and then kreg pull":  {},
		"repeat " + login:                       {Keychain: keychain(expired)},
		"run " + login:                          {Keychain: keychain(Credential{})},
	} {
		opts.AllowPrivate = true
		_, err := newClient(t, opts).Repository(mock.Host, "t/app").Head(t.Context(), "1")
		if err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want it to end in %q", err, want)
		}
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
