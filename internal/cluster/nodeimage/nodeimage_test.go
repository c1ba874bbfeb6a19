package nodeimage

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/containerd/errdefs"
	dockerimage "github.com/docker/docker/api/types/image"
	docker "github.com/docker/docker/client"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// fakeEngine has the repository digests and further tags of its images, by name.
type fakeEngine map[string][]string

func (e fakeEngine) ImageInspect(_ context.Context, name string, _ ...docker.ImageInspectOption) (details dockerimage.InspectResponse, err error) {
	others, found := e[name]
	if !found {
		return details, errdefs.ErrNotFound
	}
	for _, other := range others {
		if strings.Contains(other, "@") {
			details.RepoDigests = append(details.RepoDigests, other)
		} else {
			details.RepoTags = append(details.RepoTags, other)
		}
	}
	return details, nil
}

func (e fakeEngine) LoadImage(_ context.Context, tag string, image v1.Image) error {
	if config, err := image.ConfigFile(); err != nil || config.Architecture != "arm64" {
		return errors.Join(err, errors.New("not this engine's platform"))
	}
	e[tag] = nil
	return validate.Image(image)
}

func (fakeEngine) PullImage(context.Context, string) error { return errors.New("it has no network") }

func (fakeEngine) DigestsLocalImages(context.Context) (bool, error) { return false, nil }

func TestEnsure(t *testing.T) {
	hub := mockregistry.Start(t, mockregistry.Options{})
	hash, _ := hub.Index("kindest/node:v1", "linux/amd64", "linux/arm64").Digest()
	digest, tag := hash.String(), "kindest/node:v1"
	loaded, exact := "docker.io/kindest/node:kreg-"+hash.Hex[:32], tag+"@"+digest
	online, _ := upstream.New(upstream.Options{Upstreams: map[string]upstream.Upstream{"docker.io": {URL: hub.URL}}})
	c := inprocess.With(t, api.Settings{Offline: true})
	log := expect.Silence()
	pinned := &lockfile.File{Images: []imageref.Ref{{Repository: "docker.io/kindest/node", Tag: "v1", Digest: digest}}}

	// The steps share the registry's store.
	for _, step := range []struct {
		name      string
		image     string
		engine    fakeEngine
		lock      *lockfile.File
		upstreams *upstream.Client
		want      string
		source    api.Source
	}{
		{"built here", tag, fakeEngine{tag: nil}, nil, online, tag, ""},
		{"pulled by the engine", tag, fakeEngine{tag: {"kindest/node@" + digest}}, nil, nil, tag, api.FromCache},
		{"kind's default, in the engine", exact, fakeEngine{exact: nil}, nil, nil, exact, api.FromCache},
		{"loaded before", exact, fakeEngine{loaded: nil}, pinned, nil, loaded, api.FromPin},
		{"offline and not stored", exact, fakeEngine{}, nil, nil, "", api.Refused},
		{"fetched", tag, fakeEngine{}, nil, online, loaded, api.FromNetwork},
		{"offline on a new engine", exact, fakeEngine{}, nil, nil, loaded, api.FromCache},
		{"loaded, and then given the plain tag", tag, fakeEngine{tag: {loaded}, loaded: nil}, nil, online, loaded, api.FromCache},
		{"the engine's tag is not the pin", tag, fakeEngine{tag: {"kindest/node@sha256:" + strings.Repeat("a", 64)}}, pinned, nil, loaded, api.FromPin},
	} {
		puller := &pull.Puller{Resolver: &resolver.Resolver{Kreg: c, Upstreams: step.upstreams, Lock: step.lock, Log: log}, Platforms: image.Platforms{{OS: "linux", Architecture: "arm64"}}}
		if step.lock == nil {
			puller.Lock = &lockfile.File{}
		}
		provider := Provider{Engine: step.engine, Puller: puller, Cluster: "one"}
		got, err := provider.Ensure(t.Context(), step.image)
		if step.source == api.Refused {
			expect.Error(t, err, "`kreg pull "+step.image+"` and `kreg lock`")
		} else if refs := expect.Must(provider.Identify(t.Context(), got, got)); (len(refs) == 0) != (step.source == "") || len(refs) > 0 && refs[0].Digest != digest {
			t.Errorf("%s: a node made from it is taken for %v", step.name, refs)
		}
		if _, has := step.engine[got]; got != step.want || has != (err == nil) {
			t.Errorf("%s: got %q, %v; the engine has %v", step.name, got, err, step.engine)
		}
		pulls, _ := c.Pulls(t.Context())
		if step.source == "" && len(pulls) != 0 ||
			step.source != "" && (len(pulls) != 1 || pulls[0].Source != step.source || pulls[0].Digest != digest || pulls[0].Cluster != "one") {
			t.Errorf("%s: recorded %+v, want %q", step.name, pulls, step.source)
		}
		if err := c.ResetPulls(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestIdentifyKnowsAnImageThatARunHasLoaded(t *testing.T) {
	pin := imageref.Ref{Repository: "docker.io/kindest/node", Tag: "v1", Digest: "sha256:" + strings.Repeat("a", 64)}
	engine := fakeEngine{"id": {"kindest/node:v1", "kindest/node:" + imageref.DigestTag(pin.Digest)}}
	images := &resolver.Resolver{Kreg: inprocess.Start(t, nil).Client, Lock: &lockfile.File{Images: []imageref.Ref{pin}}}
	provider := Provider{Engine: engine, Puller: &pull.Puller{Resolver: images}}
	expect.Equal(t, "its names", expect.Must(provider.Identify(t.Context(), "kindest/node:v1", "id")), []imageref.Ref{pin})
}
