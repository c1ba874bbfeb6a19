package egress

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// dockerConfig has the login me:pw for three servers.
const dockerConfig = `{"auths": {
	"https://index.docker.io/v1/": {"auth": "bWU6cHc="},
	"quay.io": {"auth": "bWU6cHc="},
	"unnamed.test": {"auth": "bWU6cHc="}
}, "credHelpers": {"broken.test": "not-installed", "helped.test": "kregtest"}}`

func load(t *testing.T, files map[string]string) *project.Project {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("REGISTRY_AUTH_FILE", filepath.Join(dir, "none"))
	files["config.json"] = dockerConfig
	return expect.Must(project.Load(expect.Files(t, dir, files), os.LookupEnv))
}

func TestLoginsGoOnlyToTheirOwnServers(t *testing.T) {
	t.Setenv("ROBOT", "robot")
	t.Setenv("TOKEN", "secret")
	p := load(t, map[string]string{"kreg.yaml": `
version: 1
upstreams:
  docker.io: {credentials: docker}
  quay.io: https://mirror.test/quay
  ghcr.io: {usernameEnv: ROBOT, passwordEnv: TOKEN}
  gcr.io: {usernameEnv: ROBOT, passwordEnv: TOKEN}
  broken.test: {credentials: docker}
parent: {url: "https://harbor.test/cache", usernameEnv: ROBOT, passwordEnv: TOKEN}
`})
	log, hook := test.NewNullLogger()
	stored := api.Settings{Offline: true, Upstreams: map[string]api.Upstream{"left.test": {}, "broken.test": {}}}
	got, err := Settings(t.Context(), stored, p, map[string]string{"GCR.io": "https://other.test"}, log)
	robot := &api.Credentials{Username: "robot", Password: "secret"}
	want := api.Settings{
		Offline: true,
		Upstreams: map[string]api.Upstream{
			"docker.io":   {Credentials: &api.Credentials{Username: "me", Password: "pw"}},
			"quay.io":     {URL: "https://mirror.test/quay", Credentials: &api.Credentials{}},
			"ghcr.io":     {Credentials: robot},
			"gcr.io":      {URL: "https://other.test", Credentials: &api.Credentials{}},
			"broken.test": {},
		},
		Parent:    &api.Upstream{URL: "https://harbor.test/cache", Credentials: robot},
		Overrides: map[string]string{"gcr.io": "https://other.test"},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil || len(hook.Entries) != 1 {
		t.Error(diff, err, hook.Entries)
	}
	logins := Logins{Project: p, Log: log}
	for host, want := range map[string]string{"harbor.test": "robot", "ghcr.io": "robot", "registry-1.docker.io": "me", "mirror.test": "", "broken.test": ""} {
		if got := logins.For(t.Context(), host).Username; got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

func TestLoginFromACredentialHelper(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helper is a shell script")
	}
	dir := t.TempDir()
	const helper = `#!/bin/sh
read -r server
printf '{"Username": "%s", "Secret": "for %s"}' "$1" "$server"
`
	expect.OK(t, os.WriteFile(filepath.Join(dir, "docker-credential-kregtest"), []byte(helper), 0o755))
	t.Setenv("PATH", dir)
	got := Logins{Project: load(t, map[string]string{}), Log: expect.Silence()}.For(t.Context(), "helped.test")
	expect.Equal(t, "the login", got.Username+" "+got.Password, "get for helped.test")
}

func TestOutsideAProjectOnlyFlagsChangeSettings(t *testing.T) {
	stored := api.Settings{
		Upstreams: map[string]api.Upstream{"a.test": {URL: "https://x.test"}, "b.test": {URL: "https://y.test"}, "c.test": {}},
		Overrides: map[string]string{"a.test": "https://x.test", "b.test": "https://y.test"},
		Parent:    &api.Upstream{URL: "https://harbor.test"},
	}
	got, err := Settings(t.Context(), stored, load(t, map[string]string{}), map[string]string{"b.test": ""}, expect.Silence())
	delete(stored.Upstreams, "b.test")
	delete(stored.Overrides, "b.test")
	if diff := cmp.Diff(stored, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestCAFiles(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	der := server.Certificate().Raw
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")}))
	for content, want := range map[string]string{
		key + certificate: certificate,
		"\ufeff" + strings.ReplaceAll(certificate, "\n", "\r\n"): certificate,
		string(der): certificate,
		"\xff\xfe" + strings.Join(strings.Split(certificate, ""), "\x00") + "\x00": certificate,
		key: "",
	} {
		got, err := readCAs(load(t, map[string]string{"kreg.yaml": "caFiles: [ca.crt]", "ca.crt": content}))
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%.30q: got %q, %v", content, got, err)
		}
	}
}
