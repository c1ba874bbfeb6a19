package server_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestLoginIsWriteOnlyAndBoundToItsServer(t *testing.T) {
	t.Parallel()
	login := mockregistry.Options{Username: "ci", Password: "hunter2"}
	private, other := mockregistry.Start(t, login), mockregistry.Start(t, login)
	k := start(t, server.Options{})
	check(k.SetSettings(t.Context(), api.Settings{Upstreams: map[string]api.Upstream{
		"quay.io": {URL: private.URL, Credentials: &api.Credentials{Username: "ci", Password: "hunter2"}},
	}}))
	if body := k.want(200, "GET", api.SettingsPath, "").body; strings.Contains(body, "hunter2") {
		t.Fatalf("the password was sent back: %s", body)
	}
	if mode := expect.Must(os.Stat(filepath.Join(k.opts.Dir, "kreg/settings.json"))).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Fatalf("the settings are stored with mode %v", mode)
	}

	check(k.SetSettings(t.Context(), expect.Must(k.Settings(t.Context()))))
	k = k.restart()
	k.wantPull("quay.io/t/app:1", private.Image("t/app:1"))

	other.Image("t/app:2")
	check(k.SetSettings(t.Context(), mapped("quay.io", other.URL)))
	k.want(404, "GET", "/v2/quay.io/t/app/manifests/2", "")
	if other.Count("", "") == 0 {
		t.Fatal("the other server was not asked")
	}
	for _, req := range other.Requests() {
		expect.Equal(t, "login sent to another server", req.Header.Get("Authorization"), "")
	}
}

func TestExtraCAIsTrusted(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{})
	secure := httptest.NewUnstartedServer(mock)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	image := mock.Image("t/app:1")
	k := start(t, server.Options{})
	settings := mapped("quay.io", secure.URL)
	check(k.SetSettings(t.Context(), settings))
	expect.Contains(t, k.want(502, "GET", "/v2/quay.io/t/app/manifests/1", "").body, "certificate")

	settings.CAs = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	check(k.SetSettings(t.Context(), settings))
	k.wantPull("quay.io/t/app:1", image)
}

func TestOverlayWinsAndIsNotStored(t *testing.T) {
	t.Parallel()
	overlay := mapped("quay.io", "http://127.0.0.1:1")
	overlay.Offline, overlay.AllowedHosts = true, []string{"kreg.example.com"}
	k := start(t, server.Options{Overlay: overlay})
	settings := expect.Must(k.Settings(t.Context()))
	expect.Equal(t, "settings", settings, overlay)
	expect.Error(t, k.SetSettings(t.Context(), api.Settings{}), "--offline")

	settings.Direct, settings.Overrides = []string{"ghcr.io"}, map[string]string{"a.io": "b"}
	check(k.SetSettings(t.Context(), settings))
	k.opts.Overlay = api.Settings{}
	expect.Equal(t, "stored settings", expect.Must(k.restart().Settings(t.Context())), api.Settings{Direct: settings.Direct, Overrides: settings.Overrides})
}

func TestBadControlRequestChangesNothing(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	image := newImage()
	k.push("app:1", image)
	good := mapped("quay.io", "http://127.0.0.1:1")
	check(k.SetSettings(t.Context(), good))
	k.pin("/project", "quay.io/t/app:1", digestOf(image))

	expect.Error(t, k.SetSettings(t.Context(), mapped("quay.io", "ftp://x")), "ftp")
	expect.Error(t, k.SetSettings(t.Context(), mapped("quay.io/org", "http://127.0.0.1:1")), "not a registry host")
	expect.Error(t, k.SetSettings(t.Context(), api.Settings{CAs: "not a certificate"}), "certificate")
	expect.Error(t, k.SetPins(t.Context(), api.Pins{Project: "/other", Images: []api.Pin{{Name: "quay.io/t/app:1", Digest: "sha256:../x"}}}), "digest")
	expect.Error(t, k.SetNames(t.Context(), []api.Name{
		{Name: "app:2", Digest: digestOf(image), Origin: api.Pushed},
		{Name: "app:3", Digest: digestOf(newImage()), Origin: api.Pushed},
	}), "No name was changed")
	_, err := k.Remove(t.Context(), api.Removal{Names: []string{"app:1", "app:9", "quay.io/t/app:1"}})
	expect.Error(t, err, "nothing was removed", "app:9 is not stored", "only a pin")
	k.want(400, "POST", api.PrunePath, `{"dry_run":true}`)
	k.want(413, "PUT", api.PinsPath, `{"project":"`+strings.Repeat("x", 8<<20)+`"}`)

	k = k.restart()
	expect.Equal(t, "settings", expect.Must(k.Settings(t.Context())), good)
	expect.Equal(t, "project", expect.Must(k.Status(t.Context())).Project, "/project")
	expect.Equal(t, "images", k.listing(), []string{"app:1 pushed"})
}
