package pull

import (
	"errors"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/internal/upstream"
)

type digester interface{ Digest() (v1.Hash, error) }

func ref(name string, content ...digester) imageref.Ref {
	r := expect.Must(imageref.Home{}.Parse(name))
	for _, c := range content {
		r.Digest = expect.Must(c.Digest()).String()
	}
	return r
}

// rig is an offline kreg whose quay.io is a mock, and a puller for linux/amd64.
type rig struct {
	*Puller
	quay *mockregistry.Server
	log  *test.Hook
}

func newRig(t *testing.T, parent upstream.Upstream) rig {
	t.Helper()
	quay := mockregistry.Start(t, mockregistry.Options{Token: true})
	settings := api.Settings{Offline: true, Upstreams: map[string]api.Upstream{"quay.io": {URL: quay.URL}}}
	log, hook := test.NewNullLogger()
	return rig{quay: quay, log: hook, Puller: &Puller{Platforms: image.Platforms{{OS: "linux", Architecture: "amd64"}}, Resolver: &resolver.Resolver{
		Kreg:      inprocess.With(t, settings),
		Upstreams: expect.Must(upstream.New(upstream.Options{Upstreams: map[string]upstream.Upstream{"quay.io": {URL: quay.URL}}, Parent: parent})),
		Settings:  settings,
		Lock:      &lockfile.File{},
		Log:       log,
	}}}
}

func (r rig) pull(t *testing.T, refs ...imageref.Ref) ([]Result, error) {
	t.Helper()
	var requests []Request
	for _, ref := range refs {
		requests = append(requests, Request{Ref: ref})
	}
	return r.Requested(t.Context(), requests, nil)
}

func wantWhole(t *testing.T, c *client.Client, ref imageref.Ref) {
	t.Helper()
	image, err := remote.Image(c.Reference(ref), c.Options(t.Context())...)
	if err == nil {
		err = validate.Image(image)
	}
	if err != nil {
		t.Errorf("%s: %v", ref, err)
	}
}

func (r rig) wantWarning(t *testing.T, part string) {
	t.Helper()
	if entries := r.log.AllEntries(); len(entries) != 1 || !strings.Contains(entries[0].Message, part) {
		t.Errorf("got %d warnings, want one about %q: %v", len(entries), part, r.log.LastEntry())
	}
}

func TestPinIsPulledOnceAndForOnePlatform(t *testing.T) {
	r := newRig(t, upstream.Upstream{})
	index := r.quay.Index("t/app:1", "linux/arm64/v8", "linux/amd64", "unknown/unknown")
	pin := ref("quay.io/t/app:1", index)
	r.Lock.Set(pin)
	r.quay.Image("t/app:1")
	if got := expect.Must(Missing(t.Context(), r.Kreg, r.Lock.Refs(), r.Platforms)); len(got) != 1 {
		t.Errorf("missing before: %v", got)
	}

	got := expect.Must(r.pull(t, ref("quay.io/t/app:1")))[0]
	if got.Digest != pin.Digest || got.Record().Source != api.FromPin || r.quay.Count("GET", "/blobs/") != 3 {
		t.Errorf("got %+v after %d blobs, want the pin and one platform's three", got, r.quay.Count("GET", "/blobs/"))
	}
	wantWhole(t, r.Kreg, pin)
	r.quay.Reset()
	if again := expect.Must(r.pull(t, pin))[0]; again.Bytes != 0 || r.quay.Count("", "") != 0 {
		t.Errorf("the second pull made requests: %v", r.quay.Requests())
	}

	arm := expect.Must(image.ParsePlatforms([]string{"linux/aarch64"}))
	for want, platforms := range []image.Platforms{r.Platforms, arm} {
		if got := expect.Must(Missing(t.Context(), r.Kreg, r.Lock.Refs(), platforms)); len(got) != want {
			t.Errorf("missing for %s: %v", platforms, got)
		}
	}
	r.Platforms = expect.Must(image.ParsePlatforms([]string{"linux/s390x"}))
	if _, err := r.pull(t, pin); err == nil || !strings.Contains(err.Error(), "only for linux/arm64/v8, linux/amd64;") {
		t.Errorf("got %v", err)
	}
	r.Platforms = expect.Must(image.ParsePlatforms([]string{"all"}))
	expect.Must(r.pull(t, pin))
	if got := expect.Must(Missing(t.Context(), r.Kreg, r.Lock.Refs(), nil)); len(got) != 0 {
		t.Errorf("missing after all: %v", got)
	}
}

func TestSharedLayerIsFetchedOnce(t *testing.T) {
	r := newRig(t, upstream.Upstream{})
	base := expect.Must(random.Image(1<<16, 1))
	var refs []imageref.Ref
	for _, name := range []string{"t/a:1", "t/b:1", "t/c:1"} {
		if err := r.quay.Put(name, expect.Must(mutate.AppendLayers(base, expect.Must(random.Layer(64, types.DockerLayer))))); err != nil {
			t.Fatal(err)
		}
		refs = append(refs, ref("quay.io/"+name))
	}
	expect.Must(r.pull(t, refs...))
	if n := r.quay.Count("GET", expect.Must(base.Manifest()).Layers[0].Digest.Hex); n != 1 {
		t.Errorf("the base left the upstream %d times", n)
	}
	for _, ref := range refs {
		wantWhole(t, r.Kreg, ref)
	}
	if status := expect.Must(r.Kreg.Status(t.Context())); len(status.StandIns) != 0 {
		t.Errorf("pulled images became stand-ins: %v", status.StandIns)
	}
}

func TestFailuresAreNamedAndStoreNothing(t *testing.T) {
	r := newRig(t, upstream.Upstream{})
	r.quay.Image("t/good:1")
	r.quay.Fail(mockregistry.Fault{Path: "t/good/blobs/", CutAfter: 100, Times: 2})
	r.quay.Fail(mockregistry.Fault{Path: "t/good/blobs/", Status: 502, Times: 1})
	r.quay.Fail(mockregistry.Fault{Path: expect.Must(r.quay.Image("t/corrupt:1").Manifest()).Layers[0].Digest.Hex, Corrupt: true})
	results, err := r.pull(t, ref("quay.io/t/corrupt:1"), ref("quay.io/t/good:1"), ref("quay.io/t/absent:1"), ref("quay.io/t/good:gone", expect.Must(random.Image(1, 1))))
	if len(results) != 1 || !errors.Is(err, upstream.ErrDigest) || !errors.Is(err, upstream.ErrNotFound) || !strings.Contains(err.Error(), "lock --update") {
		t.Errorf("got %v and %v", results, err)
	}
	if images := expect.Must(r.Kreg.Images(t.Context())); len(images) != 1 || images[0].Name != "quay.io/t/good:1" {
		t.Errorf("stored: %v", images)
	}
}

func TestTagFollowsUpstreamAndOutlivesIt(t *testing.T) {
	r := newRig(t, upstream.Upstream{})
	var want imageref.Ref
	for range 2 {
		want = ref("quay.io/t/app:1", r.quay.Image("t/app:1"))
		if got := expect.Must(r.pull(t, want.WithDigest("")))[0]; got.Digest != want.Digest || got.Record().Source != api.FromNetwork {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	r.quay.Stop()
	if got := expect.Must(r.pull(t, want.WithDigest("")))[0]; got.Digest != want.Digest {
		t.Errorf("got %+v, want %s", got, want)
	}
	r.wantWarning(t, "could not be asked")
}

func TestAliasComesFromItsSource(t *testing.T) {
	r := newRig(t, upstream.Upstream{})
	source := ref("quay.io/t/builds:1234567", r.quay.Image("t/builds:1234567"))
	r.Lock.SetAlias(lockfile.Alias{Name: "ghcr.io/t/app:v0.30.999", Source: "quay.io/t/builds:1234567", Digest: source.Digest})
	expect.Must(r.pull(t, r.Lock.Refs()...))
	wantWhole(t, r.Kreg, r.Lock.Refs()[0])
}

func TestParentIsAskedFirstAndMayFail(t *testing.T) {
	for name, c := range map[string]struct {
		fault        mockregistry.Fault
		fromUpstream bool
		warning      string
	}{
		"has it":       {},
		"lacks layers": {mockregistry.Fault{Path: "/blobs/", Status: 404}, true, ""},
		"is down":      {mockregistry.Fault{Status: 503}, true, "503"},
		"is corrupt":   {mockregistry.Fault{Path: "/blobs/", Corrupt: true}, true, "digest"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			parent := mockregistry.Start(t, mockregistry.Options{})
			r := newRig(t, upstream.Upstream{URL: parent.URL + "/cache"})
			if err := parent.Put("cache/quay.io/t/app:1", r.quay.Image("t/app:1")); err != nil {
				t.Fatal(err)
			}
			parent.Fail(c.fault)
			expect.Must(r.pull(t, ref("quay.io/t/app:1")))
			wantWhole(t, r.Kreg, ref("quay.io/t/app:1"))
			if asked := r.quay.Count("", "") > 0; asked != c.fromUpstream {
				t.Errorf("the upstream got %v", r.quay.Requests())
			}
			if c.warning != "" {
				r.wantWarning(t, c.warning)
			}
		})
	}
}

func TestOnlineDaemonHelpsWithItsOwnLogin(t *testing.T) {
	private := mockregistry.Start(t, mockregistry.Options{Username: "me", Password: "pw"})
	private.Image("t/app:1")
	r := newRig(t, upstream.Upstream{})
	r.Upstreams = expect.Must(upstream.New(upstream.Options{Upstreams: map[string]upstream.Upstream{"quay.io": {URL: private.URL}}}))
	r.Settings = api.Settings{Upstreams: map[string]api.Upstream{"quay.io": {URL: private.URL, Credentials: &api.Credentials{Username: "me", Password: "pw"}}}}
	r.Kreg = inprocess.With(t, r.Settings)
	expect.Must(r.pull(t, ref("quay.io/t/app:1")))
	private.Stop()
	wantWhole(t, r.Kreg, ref("quay.io/t/app:1"))
}

func TestAGuessThatItsRegistryLacksOrDeniesIsAWarning(t *testing.T) {
	for _, status := range []int{401, 403, 404} {
		r := newRig(t, upstream.Upstream{})
		image := r.quay.Image("t/guess:1")
		r.quay.Fail(mockregistry.Fault{Path: "t/guess/", Status: status})
		guess := func(ref imageref.Ref) error {
			r.log.Reset()
			_, err := r.Requested(t.Context(), []Request{{Ref: ref, FoundAt: "pod.yaml:1", Guessed: true}}, func(string) bool { return false })
			return err
		}
		pin := ref("quay.io/t/guess:1", image)
		for _, ref := range []imageref.Ref{pin.WithDigest(""), pin} {
			if err := guess(ref); err != nil {
				t.Errorf("%d: %v", status, err)
			}
			r.wantWarning(t, "looks like an image")
		}
		r.Lock.Set(pin)
		expect.Error(t, guess(pin), "pod.yaml:1")
	}
}

func TestAGuessWhoseHostIsUnknownIsAWarning(t *testing.T) {
	r := newRig(t, upstream.Upstream{})
	nowhere := map[string]upstream.Upstream{"quay.io": {URL: "http://nowhere.test"}}
	r.Upstreams = expect.Must(upstream.New(upstream.Options{Upstreams: nowhere, Dial: new(mockregistry.Network).Dial}))
	guess := Request{Ref: ref("quay.io/t/guess:1"), FoundAt: "map.yaml:1", Guessed: true}
	undeclared := func(string) bool { return false }
	expect.Must(r.Requested(t.Context(), []Request{guess}, undeclared))
	r.wantWarning(t, "its host was not found")

	_, err := r.Requested(t.Context(), []Request{guess, {Ref: guess.Ref, FoundAt: "pod.yaml:1"}}, undeclared)
	expect.Error(t, err, "pod.yaml:1")
}

func TestATagIsWrittenOnlyWhenItMoves(t *testing.T) {
	r := newRig(t, upstream.Upstream{})
	writes := 0
	r.Kreg = r.Kreg.With(client.Session{BeforeMove: func(tags ...imageref.Ref) {
		writes += len(tags)
	}})
	for moves := 1; moves <= 2; moves++ {
		r.quay.Image("t/app:1")
		for range 2 {
			expect.Must(r.pull(t, ref("quay.io/t/app:1")))
			expect.Equal(t, "tags written", writes, moves)
		}
	}
}
