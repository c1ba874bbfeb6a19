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
	"github.com/kreg-dev/kreg/internal/expect"
	"github.com/kreg-dev/kreg/internal/mockregistry"
	"github.com/kreg-dev/kreg/internal/server"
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
	for _, req := range other.Requests() {
		wantEqual(t, "login sent to another server", req.Header.Get("Authorization"), "")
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
	wantText(t, k.want(502, "GET", "/v2/quay.io/t/app/manifests/1", "").body, "certificate")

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
	wantEqual(t, "settings", settings, overlay)
	wantError(t, k.SetSettings(t.Context(), api.Settings{}), "--offline")

	settings.Direct, settings.Overrides = []string{"ghcr.io"}, map[string]string{"a.io": "b"}
	check(k.SetSettings(t.Context(), settings))
	k.opts.Overlay = api.Settings{}
	wantEqual(t, "stored settings", expect.Must(k.restart().Settings(t.Context())), api.Settings{Direct: settings.Direct, Overrides: settings.Overrides})
}

func TestBadControlRequestChangesNothing(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	image := newImage()
	k.push("app:1", image)
	good := mapped("quay.io", "http://127.0.0.1:1")
	check(k.SetSettings(t.Context(), good))
	k.pin("/project", "quay.io/t/app:1", digestOf(image))

	wantError(t, k.SetSettings(t.Context(), mapped("quay.io", "ftp://x")), "ftp")
	wantError(t, k.SetSettings(t.Context(), mapped("quay.io/org", "http://127.0.0.1:1")), "not a registry host")
	wantError(t, k.SetSettings(t.Context(), api.Settings{CAs: "not a certificate"}), "certificate")
	wantError(t, k.SetPins(t.Context(), api.Pins{Project: "/other", Images: []api.Pin{{Name: "quay.io/t/app:1", Digest: "sha256:../x"}}}), "digest")
	wantError(t, k.SetNames(t.Context(), []api.Name{
		{Name: "app:2", Digest: digestOf(image), Origin: api.Pushed},
		{Name: "app:3", Digest: digestOf(newImage()), Origin: api.Pushed},
	}), "No name was changed")
	_, err := k.Remove(t.Context(), api.Removal{Names: []string{"app:1", "app:9", "quay.io/t/app:1"}})
	wantError(t, err, "nothing was removed", "app:9 is not stored", "only a pin")
	k.want(400, "POST", api.PrunePath, `{"dry_run":true}`)
	k.want(413, "PUT", api.PinsPath, `{"project":"`+strings.Repeat("x", 8<<20)+`"}`)

	k = k.restart()
	wantEqual(t, "settings", expect.Must(k.Settings(t.Context())), good)
	wantEqual(t, "project", expect.Must(k.Status(t.Context())).Project, "/project")
	wantEqual(t, "images", k.listing(), []string{"app:1 pushed"})
}

func TestUnnamedUpstreamOnLoopbackIsRefused(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{})
	mock.Image("t/app:1")
	k := start(t, server.Options{})
	wantText(t, k.want(403, "GET", "/v2/t/app/manifests/1?ns="+mock.Host, "").body, "--upstream")
	wantEqual(t, "requests", mock.Count("", ""), 0)
}

func TestOtherSitesCannotUseTheRegistry(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{Overlay: api.Settings{AllowedHosts: []string{"kreg.ci.example.com"}}})
	for _, path := range []string{"/v2/", api.StatusPath, "/"} {
		for _, headers := range [][]string{
			{"Origin", "https://example.com"},
			{"Origin", "null"},
			{"Origin", "http://localhost:3000"},
			{"Sec-Fetch-Site", "cross-site"},
			{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"},
			{"Host", "rebound.example.com:5001", "Sec-Fetch-Site", "same-origin"},
			{"Host", "localhost.example.com"},
		} {
			k.want(403, "GET", path, "", headers...)
		}
		for _, host := range []string{"localhost:5001", "kreg:5001", "[::1]:5001", "[::1]", "172.18.0.2:5001", "KREG.ci.example.com:5001"} {
			k.want(200, "GET", path, "", "Host", host)
		}
		k.want(200, "GET", path, "", "Origin", "http://"+k.Address(), "Sec-Fetch-Site", "same-origin")
	}
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	k.want(200, "GET", "/", "", link...)
	k.want(403, "GET", "/v2/", "", link...)
	k.want(403, "POST", api.PrunePath, "{}", "Origin", "https://example.com")
}
