// Package clienttest gives tests a client of a kreg in their own process.
package clienttest

import (
	"net/http/httptest"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/registry"
)

// Start serves an empty registry with these settings until the test ends.
func Start(t testing.TB, settings api.Settings) *client.Client {
	t.Helper()
	r, err := registry.New(registry.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(r)
	t.Cleanup(func() {
		server.Close()
		_ = r.Close()
	})
	c, err := client.New(server.Listener.Addr().String())
	if err == nil {
		err = c.SetSettings(t.Context(), settings)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}
