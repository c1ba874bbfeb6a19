package fetch_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/net/http/httpproxy"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockhost"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

func newClient(t *testing.T, hosts ...string) (*fetch.Client, *mockhost.Host) {
	host := mockhost.Start(t)
	opts := upstream.Options{Upstreams: map[string]upstream.Upstream{}, CAs: []byte(host.CA)}
	for name, url := range host.Upstreams(hosts...) {
		opts.Upstreams[name] = upstream.Upstream{URL: url}
	}
	return expect.Must(fetch.New(opts)), host
}

func TestName(t *testing.T) {
	for address, want := range map[string]string{
		"https://Example.com:443":                           "https://example.com/",
		"http://example.com:443/a%2Fb?v=1&a=2#part":         "http://example.com:443/a%2Fb?v=1&a=2",
		"https://example.com/a?expires=1&sp=r":              "https://example.com/a?expires=1&sp=r",
		"https://me:pw@example.com/a":                       "https://example.com/a, private",
		"https://example.com/a?ref=main&private_%74oken=x":  "https://example.com/a?ref=main, private",
		"https://example.com/a?sv=1&se=2&sig=x":             "https://example.com/a, private",
		"https://example.com/a?Expires=1&Signature=x&v=1.2": "https://example.com/a?v=1.2, private",
	} {
		got, hadSecret := fetch.Name(expect.Must(url.Parse(address)))
		if hadSecret {
			got += ", private"
		}
		expect.Equal(t, address, got, want)
	}
}

func TestOpenChecksThePin(t *testing.T) {
	client, host := newClient(t, mockhost.GitHub, mockhost.GitHubAssets)
	pin := api.Item{
		Name:   host.Release("org/app", "v1", "f", "one"),
		From:   "https://github.com/org/app/releases/download/v1/f",
		Digest: digest.FromString("one").String(),
	}
	host.Release("org/app", "v2", "f", "two")
	read := func() (string, error) {
		body := expect.Must(client.Open(t.Context(), pin, nil))
		defer body.Close()
		content, err := io.ReadAll(body)
		return string(content), err
	}
	expect.Equal(t, "body", expect.Must(read()), "one")

	host.Remove(pin.From)
	_, err := read()
	expect.Error(t, err, pin.Digest, digest.FromString("two").String())
	host.Remove(pin.Name)
	if _, err := client.Open(t.Context(), pin, nil); !errors.Is(err, upstream.ErrNotFound) {
		t.Errorf("a file that is gone gives %v", err)
	}
}

func TestRedirects(t *testing.T) {
	client, host := newClient(t, "example.com", "cdn.example.com", "gitlab.example.com")
	host.Handle("https://cdn.example.com/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Private-Token")+r.Header.Get("Cookie")+r.Header.Get("X-Plain"))
	}))
	redirect := func(from, location string) {
		host.Handle(from, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", location)
			w.WriteHeader(http.StatusFound)
		}))
	}
	host.File("https://example.com/v1/f", "plain")
	redirect("https://example.com/relative", "v1/f")
	redirect("https://example.com/mirrors-own", host.URL+"/example.com/v1/f")
	redirect("https://example.com/elsewhere", "https://cdn.example.com/f")
	redirect("https://example.com/through-signed", "https://example.com/elsewhere?t=1")
	commit := strings.Repeat("c", 40)
	host.File("https://gitlab.example.com/a/b/c.git/info/refs", "003d"+commit+" refs/heads/main\n")
	host.File("https://gitlab.example.com/a/b/c/-/raw/"+commit+"/f", "plain")
	for address, from := range map[string]string{
		"https://example.com/relative":                  "https://example.com/v1/f",
		"https://example.com/mirrors-own":               "https://example.com/v1/f",
		"https://example.com/elsewhere":                 "https://cdn.example.com/f",
		"https://example.com/through-signed":            "",
		"https://gitlab.example.com/a/b/c/-/raw/main/f": "https://gitlab.example.com/a/b/c/-/raw/" + commit + "/f",
	} {
		header := http.Header{"Private-Token": {"secret"}, "Cookie": {"secret"}, "X-Plain": {"plain"}}
		resp := expect.Must(client.Do(t.Context(), fetch.Request{URL: address, Header: header}))
		expect.Equal(t, "the body of "+address, string(expect.Must(io.ReadAll(resp.Body))), "plain")
		expect.Equal(t, "the lasting address of "+address, resp.From, from)
		resp.Body.Close()
	}

	redirect("https://example.com/loop", "https://example.com/loop?sig=secret")
	_, err := client.Do(t.Context(), fetch.Request{URL: "https://example.com/loop"})
	expect.Equal(t, "error", err.Error(), "https://example.com/loop: more than 10 redirects")
}

func TestTunnelGoesThroughTheUsersProxy(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "example.com:443" || r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = io.CopyN(conn, conn, 4)
	}))
	defer proxy.Close()
	config := &httpproxy.Config{HTTPSProxy: "http://me:pw@" + proxy.Listener.Addr().(*net.TCPAddr).String()}
	client := expect.Must(fetch.New(upstream.Options{Proxy: config}))
	conn := expect.Must(client.Tunnel(t.Context(), "example.com:443"))
	defer conn.Close()
	_, _ = io.WriteString(conn, "echo")
	expect.Equal(t, "answer", string(expect.Must(io.ReadAll(conn))), "echo")
	_, err := client.Tunnel(t.Context(), "other.example.com:443")
	expect.Error(t, err, "403")
}

func TestPinnedFileResumesAfterACut(t *testing.T) {
	client, host := newClient(t, "example.com")
	body := strings.Repeat("0123456789", 1000)
	const lasting = "https://example.com/v1/tool"
	host.Handle(lasting, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
			return
		}
		w.Header().Set("Accept-Ranges", "bytes")
		w.Header().Set("Content-Length", "10000")
		_, _ = io.WriteString(w, body[:4321])
	}))
	pin := api.Item{Name: "https://example.com/latest/tool", From: lasting, Digest: digest.FromString(body).String(), Size: 10000}
	opened := expect.Must(client.Open(t.Context(), pin, nil))
	defer opened.Close()
	expect.Equal(t, "the body", string(expect.Must(io.ReadAll(opened))), body)
	expect.Equal(t, "requests", host.Requests(), []string{"GET " + lasting, "GET " + lasting})
}
