// Package inprocess runs a registry in process for the tests of kreg's own packages.
package inprocess

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/registry"
)

// Kreg is a running registry, and the clients that a command would have.
type Kreg struct {
	Client    *client.Client
	Upstreams *upstream.Client
	// Uploads counts the blobs that were sent, and Uploaded their bytes.
	Uploads, Uploaded atomic.Int64
}

// Start runs an empty registry until the test ends. upstreams maps hosts to URLs.
func Start(t testing.TB, upstreams map[string]string) *Kreg {
	t.Helper()
	handler, err := registry.New(registry.Options{Dir: t.TempDir(), Upstreams: upstreams})
	if err != nil {
		t.Fatal(err)
	}
	k := &Kreg{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 0 && strings.Contains(r.URL.Path, "/blobs/uploads/") {
			k.Uploads.Add(1)
			k.Uploaded.Add(r.ContentLength)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.Close()
		handler.Close()
	})
	k.Client, err = client.New(server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	options := upstream.Options{Upstreams: map[string]upstream.Upstream{}}
	for host, url := range upstreams {
		options.Upstreams[host] = upstream.Upstream{URL: url}
	}
	k.Upstreams, err = upstream.New(options)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

// Resolver returns one with no pins, and the settings that the registry has now.
func (k *Kreg) Resolver(t testing.TB) *resolver.Resolver {
	t.Helper()
	settings, err := k.Client.Settings(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return &resolver.Resolver{
		Kreg:      k.Client,
		Upstreams: k.Upstreams,
		Settings:  settings,
		Lock:      &lockfile.File{},
		Log:       expect.Silence(),
	}
}

// With runs an empty registry that has these settings, as `kreg up` leaves them.
func With(t testing.TB, settings api.Settings) *client.Client {
	t.Helper()
	c := Start(t, nil).Client
	if err := c.SetSettings(t.Context(), settings); err != nil {
		t.Fatal(err)
	}
	return c
}
