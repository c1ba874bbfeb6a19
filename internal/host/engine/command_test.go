package engine

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/docker/docker/client"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestPullImageRunsTheEnginesOwnProgram(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the fake podman is a shell script")
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	script := "#!/bin/sh\necho \"$* at $CONTAINER_HOST\" >&2; exit 125\n"
	expect.OK(t, os.WriteFile(filepath.Join(dir, "podman"), []byte(script), 0o755))
	e := &Engine{Location: Location{Host: "unix:///chosen.sock", Chosen: true}}
	expect.Error(t, e.PullImage(t.Context(), "a:1"), "needs its command line", `"docker"`)
	e.Podman = true
	expect.Error(t, e.PullImage(t.Context(), "a:1"), "`podman pull` failed", "pull --quiet a:1 at unix:///chosen.sock")
}

func TestOwnBuilderIsNamedAfterTheContext(t *testing.T) {
	t.Setenv("DOCKER_CONTEXT", "desktop-linux")
	t.Setenv("DOCKER_HOST", "")
	expect.Equal(t, "the builder", new(Engine).OwnBuilder(), "desktop-linux")
	t.Setenv("DOCKER_HOST", "tcp://docker:2375")
	expect.Equal(t, "the builder", new(Engine).OwnBuilder(), "default")
}

func TestOwnAddress(t *testing.T) {
	for _, tc := range []struct{ engine, address, want string }{
		{"tcp://docker:2375", "docker:5001", "127.0.0.1:5001"},
		{"tcp://docker:2375", "service:5001", "service:5001"},
		{"unix:///docker.sock", "127.0.0.1:5002", "127.0.0.1:5002"},
	} {
		e := &Engine{Location: Location{Host: tc.engine}}
		expect.Equal(t, tc.address, e.OwnAddress(tc.address), tc.want)
	}
}

func TestManifestList(t *testing.T) {
	podman := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/v4.0.0/libpod/manifests/") {
		case "t/list:1/exists":
			w.WriteHeader(http.StatusNoContent)
		case "t/list:1/json":
			fmt.Fprint(w, `{"manifests": [{"platform": {"os": "linux", "architecture": "arm64"}}]}`)
		case "t/image:1/exists":
			http.Error(w, `{"cause": "image is not a manifest list"}`, http.StatusInternalServerError)
		default:
			t.Errorf("%s would make podman ask a registry", r.URL.Path)
		}
	}))
	defer podman.Close()
	api := expect.Must(client.NewClientWithOpts(client.WithHost("tcp://" + podman.Listener.Addr().String())))
	e := &Engine{Client: api, Podman: true}
	expect.Equal(t, "the platform", expect.Must(e.ManifestList(t.Context(), "t/list:1"))[0].Platform.String(), "linux/arm64")
	expect.Equal(t, "an image's entries", len(expect.Must(e.ManifestList(t.Context(), "t/image:1"))), 0)
}
