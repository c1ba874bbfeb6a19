package kregtest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestRunRecordsAndReplays(t *testing.T) {
	expect.Programs(t, "curl")
	t.Chdir(t.TempDir())
	t.Setenv("KREG_STATE_DIR", t.TempDir())
	t.Setenv("DOCKER_HOST", "unix://"+t.TempDir()+"/none.sock")
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "v1") }))
	defer origin.Close()
	registry := NewRegistry(t, RegistryOptions{Upstreams: map[string]string{"dl.example.com": origin.URL}})
	get := func(r *Run, name string) string {
		response, err := r.Client.Get("https://dl.example.com/" + name)
		expect.OK(t, err)
		defer response.Body.Close()
		return string(expect.Must(io.ReadAll(response.Body)))
	}

	expect.Equal(t, "the file", get(NewRun(t, RunOptions{Registry: registry}), "stable.txt"), "v1")
	origin.Close()
	offline := expect.Must(StartRun(t.Context(), RunOptions{Registry: registry, Offline: true}))
	output, err := offline.Command(t.Context(), "curl", "-fsS", "https://dl.example.com/stable.txt").CombinedOutput()
	expect.OK(t, err)
	expect.Equal(t, "curl's output", string(output), "v1")
	expect.Contains(t, get(offline, "other.txt"), "kreg", "offline")
	expect.Error(t, offline.Close(), "refused offline", "https://dl.example.com/other.txt")
	expect.OK(t, offline.Close())
}
