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

	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// The decision alone: nothing here is dialled.
func TestGuardDecision(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1": "loopback", "127.8.9.1": "loopback", "::1": "loopback", "::ffff:127.0.0.1": "loopback",
		"0.0.0.0": "loopback", "::": "loopback", "64:ff9b::7f00:1": "loopback",
		"10.1.2.3": "private", "172.18.0.2": "private", "192.168.1.1": "private", "100.64.0.1": "private",
		"fc00:f853::2": "private", "::ffff:10.0.0.1": "private",
		"169.254.7.7": "link-local", "fe80::1%eth0": "link-local",
		"224.0.0.1": "multicast", "255.255.255.255": "broadcast",
		"203.0.113.7": "", "172.32.0.1": "", "2001:db8::1": "", "64:ff9b::cb00:7107": "",
	} {
		err := checkConnection("tcp", netip.AddrPortFrom(netip.MustParseAddr(address), 443).String(), nil)
		if errors.Is(err, ErrPrivate) != (want != "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
}

func TestGuardDecisionBehindProxy(t *testing.T) {
	g := guard{lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
		public, private := netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("10.0.0.1")
		return map[string][]netip.Addr{"public.test": {public}, "mixed.test": {public, private}}[host], nil
	}}
	for host, refused := range map[string]bool{
		"public.test": false, "unknown.test": false, "203.0.113.7": false,
		"mixed.test": true, "10.0.0.1": true, "LocalHost.": true, "a.localhost": true,
	} {
		if err := g.checkName(t.Context(), host); errors.Is(err, ErrPrivate) != refused {
			t.Errorf("%s: got %v, want refused=%t", host, err, refused)
		}
	}
}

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
	c := newClient(t, Options{Proxy: &httpproxy.Config{HTTPProxy: proxy.URL}})
	c.guarded.lookup = func(context.Context, string, string) ([]netip.Addr, error) { return nil, nil }
	e, err := c.newEndpoint(Upstream{URL: "http://public.test"}, c.guarded)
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
