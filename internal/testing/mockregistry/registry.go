// Package mockregistry is an upstream registry for tests. It can want a login,
// redirect like a CDN, fail in chosen ways, and say what it was asked.
//
// A test in another process asks it over HTTP, with no login:
//
//	GET    /mock/requests   the requests so far, as a JSON array of Request
//	DELETE /mock/requests   forget them
package mockregistry

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Options choose how the registry behaves. The zero value is open to all.
type Options struct {
	// Token makes clients fetch a bearer token from /token.
	Token bool
	// Username and Password make a login necessary: for the token if Token is
	// set, and otherwise as Basic authentication on each request.
	Username, Password string
	// Public lets anonymous clients pull although there is a login. A wrong
	// login is still refused.
	Public bool
	// RedirectBlobs sends blob downloads to this base URL followed by
	// /cdn/<digest>, which CDN serves. With "/", the registry does so itself.
	RedirectBlobs string
	// IgnoreRange answers every blob download from the first byte.
	IgnoreRange bool
	// NoReferrers leaves out the referrers API.
	NoReferrers bool
	// TagsPerPage splits tag lists into pages.
	TagsPerPage int
}

// Request is one request that the registry or its CDN has received.
type Request struct {
	Method string
	Path   string
	Query  url.Values `json:",omitempty"`
	Header http.Header
}

// Registry is an http.Handler that keeps its content in memory.
type Registry struct {
	opts  Options
	blobs registry.BlobHandler
	inner http.Handler

	mu       sync.Mutex
	requests []Request
	faults   []*Fault
	tokens   map[string]grant
}

// New returns an empty registry.
func New(opts Options) *Registry {
	blobs := registry.NewInMemoryBlobHandler()
	return &Registry{
		opts:   opts,
		blobs:  blobs,
		tokens: map[string]grant{},
		inner: registry.New(
			registry.WithBlobHandler(blobs),
			registry.WithReferrersSupport(!opts.NoReferrers),
			registry.Logger(log.New(io.Discard, "", 0)),
		),
	}
}

func (m *Registry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/mock/") {
		m.control(w, r)
		return
	}
	m.observe(w, r, m.route)
}

// CDN serves the downloads that Options.RedirectBlobs sends away. As S3 does,
// it refuses a request that still has an Authorization header.
func (m *Registry) CDN() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			http.Error(w, "only one auth mechanism allowed", http.StatusBadRequest)
			return
		}
		m.observe(w, r, m.serveBlob)
	})
}

// Requests returns what was asked since the last Reset, oldest first.
func (m *Registry) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Count says how many requests had this method and a path that contains part.
// An empty string matches all. Requests that were answered 401 count too.
func (m *Registry) Count(method, part string) int {
	n := 0
	for _, r := range m.Requests() {
		if matches(r.Method, r.Path, method, part) {
			n++
		}
	}
	return n
}

// Reset forgets the requests so far.
func (m *Registry) Reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = nil
}

func matches(method, path, wantMethod, part string) bool {
	return (wantMethod == "" || method == wantMethod) && strings.Contains(path, part)
}

func (m *Registry) observe(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Header: r.Header.Clone()}
	m.mu.Lock()
	m.requests = append(m.requests, request)
	m.mu.Unlock()
	if strings.HasPrefix(r.URL.Path, "/v2") && !m.authorize(w, r) {
		return
	}
	if fault, ok := m.takeFault(r); ok {
		fault.serve(w, r, next)
		return
	}
	next(w, r)
}

func (m *Registry) route(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	download := r.Method == http.MethodGet && strings.Contains(path, "/blobs/sha")
	switch {
	case path == "/token":
		m.serveToken(w, r)
	case download && m.opts.RedirectBlobs != "":
		target := strings.TrimSuffix(m.opts.RedirectBlobs, "/") + "/cdn/" + lastElement(path) + "?signature=cdn-secret"
		http.Redirect(w, r, target, http.StatusTemporaryRedirect)
	case download || strings.HasPrefix(path, "/cdn/"):
		m.serveBlob(w, r)
	case strings.HasSuffix(path, "/tags/list") && m.opts.TagsPerPage > 0:
		m.serveTagPage(w, r)
	default:
		m.inner.ServeHTTP(w, r)
	}
}

// serveBlob has the open-ended ranges that go-containerregistry's lacks.
func (m *Registry) serveBlob(w http.ResponseWriter, r *http.Request) {
	hash, _ := v1.NewHash(lastElement(r.URL.Path))
	blob, err := m.blobs.Get(r.Context(), "", hash)
	if err != nil {
		writeError(w, http.StatusNotFound, "BLOB_UNKNOWN", "unknown blob")
		return
	}
	defer blob.Close()
	if m.opts.IgnoreRange {
		r.Header.Del("Range")
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Docker-Content-Digest", hash.String())
	http.ServeContent(w, r, "", time.Time{}, blob.(io.ReadSeeker))
}

func (m *Registry) control(w http.ResponseWriter, r *http.Request) {
	switch r.Method + " " + r.URL.Path {
	case "GET /mock/requests":
		_ = json.NewEncoder(w).Encode(m.Requests())
	case "DELETE /mock/requests":
		m.Reset()
	default:
		http.NotFound(w, r)
	}
}

func lastElement(path string) string { return path[strings.LastIndex(path, "/")+1:] }

func writeError(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	type problem struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	_ = json.NewEncoder(w).Encode(map[string][]problem{"errors": {{Code: code, Message: message}}})
}
