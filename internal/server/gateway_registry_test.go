package server_test

import (
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func (s *suite) options(login authn.Authenticator) []remote.Option {
	return []remote.Option{remote.WithTransport(s.http.Transport), remote.WithAuth(login), remote.WithRetryBackoff(remote.Backoff{Steps: 1})}
}

func (s *suite) tryPull(image string, login authn.Authenticator) (string, error) {
	pulled, err := remote.Image(expect.Must(name.ParseReference(image)), s.options(login)...)
	if err != nil {
		return "", err
	}
	return digestOf(pulled), validate.Image(pulled)
}

func (s *suite) wantPull(image string, login authn.Authenticator, want v1.Image) {
	s.t.Helper()
	if got, err := s.tryPull(image, login); err != nil || got != digestOf(want) {
		s.t.Fatalf("pull %s = %s, %v; want %s", image, got, err, digestOf(want))
	}
}

func (s *suite) tryPush(image string, login authn.Authenticator, content v1.Image) error {
	return remote.Write(expect.Must(name.ParseReference(image)), content, s.options(login)...)
}

func TestRegistryByItsRealName(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{Token: true})
	k := start(t, server.Options{Overlay: mapped("docker.io", mock.URL), Cache: alwaysCheck()})
	const app = "docker.io/library/app:1"
	first := mock.Image("library/app:1")
	run := k.online(projectA)
	run.wantPull("app:1", authn.Anonymous, first)
	run.wantRows(app + " network")
	expect.Equal(t, "tags", expect.Must(remote.List(expect.Must(name.NewRepository("app")), run.options(authn.Anonymous)...)), []string{"1"})
	run.want(200, `"1"`, "GET", "https://registry-1.docker.io/v2/library/app/tags/list", "User-Agent", "curl/8")

	k.pin(projectA, app, digestOf(first))
	second := mock.Image("library/app:1")
	k.online(projectB).wantPull(app, authn.Anonymous, second)
	k.online(projectA).wantPull(app, authn.Anonymous, first)
	standIn := newImage()
	k.push(app, standIn)
	offline := k.offline(projectA)
	offline.wantPull(app, authn.Anonymous, standIn)
	mock.Image("library/app:2")
	_, err := offline.tryPull("app:2", authn.Anonymous)
	expect.Error(t, err, "kreg is offline", "kreg run")
	offline.wantRows(app+" stand-in", "docker.io/library/app:2 refused")
}

func TestOtherAPIsOfVersion2AreFiles(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File("https://example.com/v2/users/list", "text")
	k.online(projectA).get("https://example.com/v2/users/list", "text")
}

func TestClientsOwnLoginReachesItsRegistry(t *testing.T) {
	t.Parallel()
	login := &authn.Basic{Username: "me", Password: "pw"}
	for _, token := range []bool{true, false} {
		mock := mockregistry.Start(t, mockregistry.Options{Token: token, Username: "me", Password: "pw"})
		k := start(t, server.Options{Overlay: mapped("quay.io", mock.URL+"/mirror")})
		private := mock.Image("mirror/org/app:1")
		run := k.online(projectA)
		_, err := run.tryPull("quay.io/org/app:1", authn.Anonymous)
		expect.Error(t, err, "401")
		run.wantPull("quay.io/org/app:1", login, private)
		k.offline(projectA).wantPull("quay.io/org/app:1", authn.Anonymous, private)
		for _, other := range []*suite{k.online(projectB), k.offline(projectB)} {
			_, err = other.tryPull("quay.io/org/app:1", authn.Anonymous)
			expect.Error(t, err, "MANIFEST_UNKNOWN")
		}

		// kreg has the layers of what it has pushed to itself, and the registry must still get them.
		pushed := newImage()
		k.push("own:1", pushed)
		pusher := k.online(projectA)
		expect.Error(t, pusher.tryPush("quay.io/org/new:1", authn.Anonymous, pushed), "403")
		expect.OK(t, pusher.tryPush("quay.io/org/new:1", login, pushed))
		pusher.wantRows("live quay.io/org/new network")
		start(t, server.Options{Overlay: mapped("quay.io", mock.URL+"/mirror")}).online(projectA).wantPull("quay.io/org/new:1", login, pushed)

		offline := k.offline(projectA)
		expect.Error(t, offline.tryPush("quay.io/org/new:2", login, pushed), "kreg: quay.io/org/new cannot be replayed, since it is a push")
		offline.wantRows("live quay.io/org/new refused")
	}
}

func TestMissingImageReplaysAs404(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	const gone = "quay.io/org/gone:1"
	first := k.online(projectA)
	_, err := first.tryPull(gone, authn.Anonymous)
	expect.Error(t, err, "MANIFEST_UNKNOWN")
	first.wantRows(gone+" failed", "missing "+gone+" network")

	k.online(projectB).wantPull(gone, authn.Anonymous, mock.Image("org/gone:1"))
	check(k.HandOver(t.Context(), api.Handover{Project: projectA, Items: first.items(), ExpectMissing: []string{"quay.io/made-up/*"}}))
	for _, run := range []*suite{k.online(projectA), k.offline(projectA)} {
		for _, image := range []string{gone, "quay.io/made-up/x:1"} {
			_, err := run.tryPull(image, authn.Anonymous)
			expect.Error(t, err, "MANIFEST_UNKNOWN", "not found")
		}
		run.wantRows("missing "+gone+" pin", "missing quay.io/made-up/x:1 expected")
	}
	k.want(404, "HEAD", "/v2/org/gone/manifests/1?ns=quay.io", "", api.ProjectHeader, projectA)

	standIn := newImage()
	k.push(gone, standIn)
	k.offline(projectA).wantPull(gone, authn.Anonymous, standIn)
}

func TestPullAfterAPushGetsTheNewImage(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	run := k.online(projectA)
	run.wantPull("quay.io/org/app:1", authn.Anonymous, mock.Image("org/app:1"))
	pushed := newImage()
	_, err := remote.Head(expect.Must(name.ParseReference("quay.io/org/app@"+digestOf(pushed))), run.options(authn.Anonymous)...)
	expect.Error(t, err, "404")
	expect.OK(t, run.tryPush("quay.io/org/app:1", authn.Anonymous, pushed))
	run.wantPull("quay.io/org/app:1", authn.Anonymous, pushed)
	run.wantRows("quay.io/org/app:1 network", "quay.io/org/app:1 network", "live quay.io/org/app network")
}

func TestNameThatIsThenPushedIsNotMissing(t *testing.T) {
	t.Parallel()
	k, _ := startCache(t, cache.Options{})
	k.want(404, "GET", "/v2/quay.io/org/app/manifests/1", "")
	expect.Equal(t, "rows before the push", len(expect.Must(k.Record(t.Context())).Pulls), 2)
	k.push("quay.io/org/app:1", newImage(), client.AsPushed, client.Recorded)
	expect.Equal(t, "rows", expect.Must(k.Record(t.Context())).Pulls, []api.Pull{})
}
