package pull

import (
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/distribution/distribution/v3/configuration"
	_ "github.com/distribution/distribution/v3/registry/auth/htpasswd"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem"
	"github.com/sirupsen/logrus"
	"golang.org/x/crypto/bcrypt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// stockRegistry is distribution with its default checks, behind htpasswd.
func stockRegistry(t *testing.T) upstream.Upstream {
	t.Helper()
	login, dir := upstream.Credential{Username: "ci", Password: "hunter2"}, t.TempDir()
	passwords := filepath.Join(dir, "htpasswd")
	if err := os.WriteFile(passwords, append([]byte("ci:"), expect.Must(bcrypt.GenerateFromPassword([]byte(login.Password), bcrypt.MinCost))...), 0o600); err != nil {
		t.Fatal(err)
	}
	config := &configuration.Configuration{
		Storage: configuration.Storage{"filesystem": {"rootdirectory": dir}},
		Auth:    configuration.Auth{"htpasswd": {"realm": "fleet", "path": passwords}},
	}
	logrus.SetOutput(io.Discard) // distribution logs each request there.
	server := httptest.NewServer(handlers.NewApp(t.Context(), config))
	t.Cleanup(server.Close)
	return upstream.Upstream{URL: server.URL + "/fleet", Credential: login}
}

func target(parent upstream.Upstream) Target {
	return Target{Client: expect.Must(upstream.New(upstream.Options{Parent: parent}))}
}

func TestFleetOutlivesItsUpstreams(t *testing.T) {
	parent := stockRegistry(t)
	first := newRig(t, upstream.Upstream{})
	first.Lock.Set(ref("quay.io/t/app:1", first.quay.Index("t/app:1", "linux/amd64", "linux/arm64")))
	untagged := ref("quay.io/t/tool", first.quay.Image("t/tool:1"))
	untagged.Tag = ""
	first.Lock.Set(untagged)
	expect.Must(first.pull(t, first.Lock.Refs()...))

	if _, err := first.Publish(t.Context(), target(parent)); err == nil || !strings.Contains(err.Error(), "leave out --platform") {
		t.Errorf("half an index: %v", err)
	}
	first.Platforms = nil
	if _, err := first.Publish(t.Context(), target(upstream.Upstream{URL: parent.URL})); err == nil || !strings.Contains(err.Error(), "docker login") {
		t.Errorf("no login: %v", err)
	}
	dry := target(parent)
	dry.DryRun = true
	for i, to := range []Target{dry, target(parent), target(parent)} {
		if got := expect.Must(first.Publish(t.Context(), to))[0]; got.Present != (i == 2) || !strings.HasSuffix(got.Target, "/fleet/quay.io/t/app:1") {
			t.Errorf("run %d: %+v", i, got)
		}
	}

	// One runner pulls ahead, and the other's daemon fetches on demand.
	ahead := newRig(t, parent)
	ahead.quay.Stop()
	ahead.Lock, ahead.Platforms = first.Lock, nil
	expect.Must(ahead.pull(t, first.Lock.Refs()...))
	onDemand := inprocess.With(t, api.Settings{
		Upstreams: ahead.Settings.Upstreams,
		Parent:    &api.Upstream{URL: parent.URL, Credentials: new(api.Credentials(parent.Credential))},
	})
	for _, pin := range first.Lock.Refs() {
		wantWhole(t, ahead.Kreg, pin)
		wantWhole(t, onDemand, pin)
	}
}

func TestPublishKeepsAnotherBranchsTag(t *testing.T) {
	to := target(stockRegistry(t))
	r := newRig(t, upstream.Upstream{})
	tagNow := func() string {
		return expect.Must(to.Client.Parent("quay.io", "t/app").Head(t.Context(), "1")).Digest.String()
	}
	old := ref("quay.io/t/app:1", r.quay.Image("t/app:1"))
	r.Lock.Set(old)
	expect.Must(r.Publish(t.Context(), to))
	moved := ref("quay.io/t/app:1", r.quay.Image("t/app:1"))
	r.Lock.Set(moved)
	if got := expect.Must(r.Publish(t.Context(), to))[0]; tagNow() != old.Digest || !strings.Contains(got.Target, ":kreg-") {
		t.Errorf("got %+v, and the tag is %s", got, tagNow())
	}
	to.Overwrite = true
	if expect.Must(r.Publish(t.Context(), to)); tagNow() != moved.Digest {
		t.Error("--overwrite did not move the tag")
	}
}
