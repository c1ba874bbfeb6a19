// Package mockhost is an HTTPS server that stands in for any number of file hosts.
// Its methods take real addresses, and kreg reaches it through upstreams:.
package mockhost

import (
	"bytes"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
)

// The hosts that Release and Branch use.
const (
	GitHub       = "github.com"
	GitHubAssets = "release-assets.githubusercontent.com"
	GitHubRaw    = "raw.githubusercontent.com"
)

// Host is safe for concurrent use.
type Host struct {
	// URL is https://127.0.0.1:PORT. A host's files are under URL/HOST.
	URL string
	// CA is the PEM certificate that verifies the server.
	CA string
	// Signature is the secret in the last address of a release's redirects.
	Signature string

	server *httptest.Server

	mu sync.Mutex
	// exact, prefixes and logins are by an address without its scheme and query.
	exact    map[string]http.Handler
	prefixes map[string]http.Handler
	logins   map[string]string
	requests []string
}

// Start serves no file, until the test ends.
func Start(t testing.TB) *Host {
	h := &Host{
		Signature: rand.Text(),
		exact:     map[string]http.Handler{},
		prefixes:  map[string]http.Handler{},
		logins:    map[string]string{},
	}
	h.server = httptest.NewUnstartedServer(http.HandlerFunc(h.serve))
	h.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	h.server.StartTLS()
	h.URL = h.server.URL
	h.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.server.Certificate().Raw}))
	t.Cleanup(h.Stop)
	return h
}

// Stop takes the server down, so that connections are refused.
func (h *Host) Stop() {
	h.server.CloseClientConnections()
	h.server.Close()
}

// Upstreams maps hosts to the mock, as upstreams: does.
func (h *Host) Upstreams(hosts ...string) map[string]string {
	upstreams := map[string]string{}
	for _, host := range hosts {
		upstreams[host] = h.URL + "/" + host
	}
	return upstreams
}

// Settings maps hosts to the mock, and trusts its CA.
func (h *Host) Settings(hosts ...string) api.Settings {
	settings := api.Settings{Upstreams: map[string]api.Upstream{}, CAs: h.CA}
	for host, url := range h.Upstreams(hosts...) {
		settings.Upstreams[host] = api.Upstream{URL: url}
	}
	return settings
}

// Requests returns "METHOD https://HOST/PATH" for each request so far.
func (h *Host) Requests() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.requests)
}

// File serves body at an address, with an ETag. A second call replaces it.
func (h *Host) File(address, body string) { h.set(h.exact, address, file(body)) }

func file(body string) http.HandlerFunc {
	etag := `"` + digest.FromString(body).Encoded()[:16] + `"`
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", etag)
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
	}
}

// Remove makes an address a 404.
func (h *Host) Remove(address string) { h.set(h.exact, address, http.NotFoundHandler()) }

// Redirect answers from with a 302 to another address.
func (h *Host) Redirect(from, to string) {
	h.set(h.exact, from, http.RedirectHandler(to, http.StatusFound))
}

// CutOff announces body at an address, and hangs up after half of it.
func (h *Host) CutOff(address, body string) {
	h.set(h.exact, address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = io.WriteString(w, body[:len(body)/2])
	}))
}

// Handle gives handler the addresses that begin with prefix. It sees their real host and path.
func (h *Host) Handle(prefix string, handler http.Handler) { h.set(h.prefixes, prefix, handler) }

// Private answers 401 for the addresses that begin with prefix, unless the request has this Authorization header.
func (h *Host) Private(prefix, authorization string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.logins[withoutScheme(prefix)] = authorization
}

// Release publishes a file as GitHub does, and makes its version the latest of a repository such as "org/app".
// It returns the address under releases/latest. That leads to the version's, and that to a signed one.
func (h *Host) Release(repository, version, name, body string) (latest string) {
	releases := "https://" + GitHub + "/" + repository + "/releases/"
	latest = releases + "latest/download/" + name
	lasting := releases + "download/" + version + "/" + name
	asset := "https://" + GitHubAssets + "/" + digest.FromString(lasting).Encoded()
	h.Redirect(latest, lasting)
	h.Redirect(lasting, asset+"?sp=r&sig="+h.Signature)
	h.set(h.exact, asset, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Like a real storage service, it refuses a second kind of credentials.
		if r.URL.Query().Get("sig") != h.Signature || r.Header.Get("Authorization") != "" {
			http.Error(w, "bad signature", http.StatusForbidden)
			return
		}
		file(body)(w, r)
	}))
	return latest
}

// Branch moves the only branch of a GitHub repository to a commit with these raw files, by path.
// It serves the listing of refs, but no git objects.
func (h *Host) Branch(repository, branch, commit string, files map[string]string) {
	for path, body := range files {
		for _, ref := range []string{branch, "refs/heads/" + branch, commit} {
			h.File("https://"+GitHubRaw+"/"+repository+"/"+ref+"/"+path, body)
		}
	}
	var listing bytes.Buffer
	line := func(text string) { fmt.Fprintf(&listing, "%04x%s\n", len(text)+5, text) }
	line("# service=git-upload-pack")
	listing.WriteString("0000")
	line(commit + " HEAD\x00symref=HEAD:refs/heads/" + branch)
	line(commit + " refs/heads/" + branch)
	listing.WriteString("0000")
	h.File("https://"+GitHub+"/"+repository+".git/info/refs", listing.String())
}

func (h *Host) set(handlers map[string]http.Handler, address string, handler http.Handler) {
	h.mu.Lock()
	defer h.mu.Unlock()
	handlers[withoutScheme(address)] = handler
}

func withoutScheme(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	return rest
}

func (h *Host) serve(w http.ResponseWriter, r *http.Request) {
	address := strings.TrimPrefix(r.URL.Path, "/")
	handler, login := h.route(r.Method, address)
	if login != "" && r.Header.Get("Authorization") != login {
		w.Header().Set("Www-Authenticate", `Basic realm="mock"`)
		http.Error(w, "not logged in: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		return
	}
	r.Host, _, _ = strings.Cut(address, "/")
	http.StripPrefix("/"+r.Host, handler).ServeHTTP(w, r)
}

// route counts a request, and returns who answers it and the login that it needs.
func (h *Host) route(method, address string) (handler http.Handler, login string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests = append(h.requests, method+" https://"+address)
	login, _ = longestPrefix(h.logins, address)
	if handler, ok := h.exact[address]; ok {
		return handler, login
	}
	if handler, ok := longestPrefix(h.prefixes, address); ok {
		return handler, login
	}
	return http.NotFoundHandler(), login
}

func longestPrefix[V any](byPrefix map[string]V, address string) (value V, ok bool) {
	for end := len(address); end > 0 && !ok; end-- {
		value, ok = byPrefix[address[:end]]
	}
	return value, ok
}
