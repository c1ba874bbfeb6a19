// Package kregtest gives a Go test a registry, a kind cluster that pulls
// through one, or a run that records and replays its downloads.
//
// The New functions tie what they start to a test, and work in parallel tests.
// The Start functions suit a TestMain that shares one among a package's tests.
package kregtest

import (
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/kreg-dev/kreg/registry"
)

// RegistryOptions configure a [Registry]. The zero value caches public
// registries on demand.
type RegistryOptions struct {
	// Offline keeps the registry from opening any connection.
	Offline bool
	// Upstreams maps the host in image names, such as "quay.io", to the URL that
	// is asked instead.
	Upstreams map[string]string
	// Log receives the registry's log, as t.Output() would. The default is none.
	Log io.Writer
}

// Registry is an empty registry inside the test's process. It needs no engine,
// and kind nodes cannot reach it: use a [Cluster] for pods.
type Registry struct {
	// Host is 127.0.0.1:PORT, for image names. The registry speaks plain HTTP.
	Host string

	dir     string
	handler *registry.Registry
	server  *httptest.Server
}

// NewRegistry starts a registry that is removed when the test ends.
func NewRegistry(t testing.TB, options RegistryOptions) *Registry {
	t.Helper()
	r, err := StartRegistry(options)
	if err != nil {
		t.Fatalf("kregtest: %v", err)
	}
	closeAfter(t, r)
	return r
}

// StartRegistry starts a registry that the caller closes.
func StartRegistry(options RegistryOptions) (*Registry, error) {
	dir, err := os.MkdirTemp("", "kregtest-")
	if err != nil {
		return nil, err
	}
	handler, err := registry.New(registry.Options{
		Dir:       dir,
		Offline:   options.Offline,
		Upstreams: options.Upstreams,
		Log:       options.Log,
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	server := httptest.NewServer(handler)
	return &Registry{Host: server.Listener.Addr().String(), dir: dir, handler: handler, server: server}, nil
}

// Close stops the registry and deletes its images.
func (r *Registry) Close() error {
	r.server.CloseClientConnections()
	r.server.Close()
	return errors.Join(r.handler.Close(), os.RemoveAll(r.dir))
}

func closeAfter(t testing.TB, closer io.Closer) {
	t.Cleanup(func() {
		if err := closer.Close(); err != nil {
			t.Errorf("kregtest: cleaning up: %v", err)
		}
	})
}
