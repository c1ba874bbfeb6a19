package server_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// copyV1 returns a copy of the directory that testdata/make-v1.sh made, with its upstream moved to url.
func copyV1(t *testing.T, url string) string {
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS("testdata/v1")))
	settings := filepath.Join(dir, "kreg/settings.json")
	moved := bytes.ReplaceAll(expect.Must(os.ReadFile(settings)), []byte("http://127.0.0.1:15732"), []byte(url))
	check(os.WriteFile(settings, moved, 0o600))
	return dir
}

func (k *kreg) wantWord(repo, word string, headers ...string) {
	k.t.Helper()
	d := digest.FromString(word).String()
	expect.Contains(k.t, k.want(200, "GET", "/v2/"+repo+"/manifests/1", "", headers...).body, d)
	expect.Equal(k.t, "blob", k.want(200, "GET", "/v2/"+repo+"/blobs/"+d, "", headers...).body, word)
}

func TestDirectoryOfAKregWithOneProjectOpensWhole(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{Username: "ci", Password: "hunter2"})
	k := start(t, server.Options{Dir: copyV1(t, mock.URL)})
	expect.Equal(t, "project", expect.Must(k.Status(t.Context())).Project, "/src/served")
	k.handOver("/src/new", nil)
	k = k.restart()
	served := k.as("/src/served")

	expect.Equal(t, "record", served.record(), []string{"quay.io/cached:1 network e2e", "quay.io/pinned:1 network e2e"})
	expect.Equal(t, "dropped rows", expect.Must(served.Record(t.Context())).Dropped, nil)
	expect.Equal(t, "the new project's record", k.record(), nil)
	expect.Equal(t, "images", served.listing(), []string{
		"app:1 pushed", "quay.io/cached:1 cached", "quay.io/pinned:1 pinned", "quay.io/standin:1 stand-in",
	})

	daemons := mapped("ghcr.io", mock.URL)
	daemons.Overrides, daemons.AllowedHosts = map[string]string{"ghcr.io": mock.URL}, []string{"kreg.example"}
	expect.Equal(t, "the new project's settings", expect.Must(k.Settings(t.Context())), daemons)
	all := daemons
	all.Upstreams, all.Direct = mapped("ghcr.io", mock.URL, "quay.io", mock.URL).Upstreams, []string{"direct.example"}
	expect.Equal(t, "settings", expect.Must(served.Settings(t.Context())), all)
	served.wantPull("quay.io/t/private:1", mock.Image("t/private:1"))

	pruned := k.prune(api.Prune{})
	expect.Equal(t, "freed", pruned.FreedBytes, 0)
	expect.Equal(t, "projects with pins", pruned.Projects, []string{"/src/earlier", "/src/served"})
	for range 2 { // while the upstream lacks them, and offline
		served.wantWord("app", "pushed")
		served.wantWord("quay.io/standin", "stand-in")
		served.wantWord("quay.io/cached", "cached")
		k.wantWord("quay.io/pinned", "pinned", api.ClusterHeader, "e2e")
		k.goOffline()
	}
	k.want(404, "GET", "/v2/quay.io/pinned/manifests/1", "")
}

func TestSettingsAndRecordOfAKregThatServedNoProjectBelongToNone(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{})
	dir := copyV1(t, mock.URL)
	check(os.Remove(filepath.Join(dir, "kreg/pins.json")))
	k := start(t, server.Options{Dir: dir}).as("/src/new")
	expect.Equal(t, "unowned rows", expect.Must(k.Status(t.Context())).Handover.Unowned, 2)
	expect.Equal(t, "inherited mirror", expect.Must(k.Settings(t.Context())).Upstreams["quay.io"].URL, mock.URL)
}
