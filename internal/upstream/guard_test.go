package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/internal/upstream/transport"
)

func TestUnnamedUpstreamOnLoopbackIsRefused(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{})
	mock.Image("t/app:1")
	_, err := newClient(t, Options{}).Repository(mock.Host, "t/app").Head(t.Context(), "1")
	if !errors.Is(err, ErrPrivate) || mock.Count("", "") != 0 {
		t.Errorf("got %v after %d requests, want a refusal", err, mock.Count("", ""))
	}
	for _, opts := range []Options{{AllowPrivate: true}, {Upstreams: map[string]Upstream{mock.Host: {}}}} {
		if _, err := newClient(t, opts).Repository(mock.Host, "t/app").Head(t.Context(), "1"); err != nil {
			t.Error(err)
		}
	}
}

// The proxy is on loopback and answers for public.test itself.
func TestProxyIsExemptButRedirectsAndRealmsAreNot(t *testing.T) {
	inside := mockregistry.Start(t, mockregistry.Options{})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch lastElement := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]; lastElement {
		case "redirect":
			http.Redirect(w, r, inside.URL, http.StatusFound)
		case "realm":
			w.Header().Set("Www-Authenticate", `Bearer realm="`+inside.URL+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			_, _ = io.WriteString(w, `{"schemaVersion":2}`)
		}
	}))
	defer proxy.Close()
	pool := expect.Must(transport.New(transport.Options{
		Proxy:  &httpproxy.Config{HTTPProxy: proxy.URL},
		Lookup: func(context.Context, string, string) ([]netip.Addr, error) { return nil, nil },
	}))
	defer pool.Close()
	e, err := newClient(t, Options{}).newEndpoint(Upstream{URL: "http://public.test"}, pool.Guarded)
	if err != nil {
		t.Fatal(err)
	}
	for tag, want := range map[string]error{"plain": nil, "redirect": ErrPrivate, "realm": ErrPrivate} {
		if _, err := newRepository(e, "t/app").Manifest(t.Context(), tag); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", tag, err, want)
		}
	}
	if n := inside.Count("", ""); n != 0 {
		t.Errorf("%d requests reached the private server", n)
	}
}
