package nodeimage

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"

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

// modernEngine gives every image a digest, and can pull what is in mirror.
type modernEngine struct {
	fakeEngine
	mirror fakeEngine
}

func (modernEngine) DigestsLocalImages(context.Context) (bool, error) { return true, nil }

func (e modernEngine) PullImage(ctx context.Context, name string) error {
	digests, found := e.mirror[name]
	if !found {
		return e.fakeEngine.PullImage(ctx, name)
	}
	e.fakeEngine[name] = digests
	return nil
}

const nodeTag = "docker.io/kindest/node:v1"

func newProvider(t *testing.T, hub *mockregistry.Server, e Engine) (Provider, *bytes.Buffer) {
	var output bytes.Buffer
	log := logrus.New()
	log.SetOutput(&output)
	images := &resolver.Resolver{
		Kreg:      inprocess.With(t, api.Settings{Offline: true}),
		Upstreams: expect.Must(upstream.New(upstream.Options{Upstreams: map[string]upstream.Upstream{"docker.io": {URL: hub.URL}}})),
		Lock:      &lockfile.File{},
		Log:       log,
	}
	puller := &pull.Puller{Resolver: images, Platforms: image.Platforms{{OS: "linux", Architecture: "arm64"}}}
	return Provider{Engine: e, Puller: puller, Cluster: "one"}, &output
}

func recorded(t *testing.T, p Provider) (digests string) {
	for _, row := range expect.Must(p.Puller.Kreg.Pulls(t.Context())) {
		digests += row.Digest
	}
	return digests
}

func TestOnlyADigestThatTheRegistryKnowsIsLocked(t *testing.T) {
	hub := mockregistry.Start(t, mockregistry.Options{})
	pushed := hub.Index("kindest/node:v1", "linux/amd64", "linux/arm64")
	index := expect.Must(pushed.Digest()).String()
	instance := expect.Must(pushed.IndexManifest()).Manifests[0].Digest.String()
	local := "sha256:" + strings.Repeat("a", 64)

	for name, tc := range map[string]struct {
		digests         []string
		offline, broken bool
		want            string
	}{
		"pulled by podman":             {digests: []string{instance, index}, want: index},
		"pulled, and not an index":     {digests: []string{instance}, want: instance},
		"made here":                    {digests: []string{local}},
		"made here, offline":           {digests: []string{local}, offline: true},
		"made here, and the hub fails": {digests: []string{local}, broken: true},
	} {
		t.Run(name, func(t *testing.T) {
			images := fakeEngine{}
			for _, digest := range tc.digests {
				images[nodeTag] = append(images[nodeTag], "docker.io/kindest/node@"+digest)
			}
			p, log := newProvider(t, hub, modernEngine{fakeEngine: images})
			p.Puller.Settings.Offline = tc.offline
			if tc.broken {
				hub.Fail(mockregistry.Fault{Status: 400})
				defer hub.Heal()
			}
			expect.Equal(t, "the name for kind", expect.Must(p.Ensure(t.Context(), nodeTag)), nodeTag)
			expect.Equal(t, "the record", recorded(t, p), tc.want)
			var identified string
			for _, ref := range expect.Must(p.Identify(t.Context(), nodeTag, nodeTag)) {
				identified += ref.Digest
			}
			expect.Equal(t, "a node's image", identified, tc.want)
			expect.Equal(t, "whether it warns", strings.Contains(log.String(), "not locked"), tc.offline || tc.broken)
		})
	}
}

func TestTheEnginePullsWhatKregCannot(t *testing.T) {
	hub := mockregistry.Start(t, mockregistry.Options{})
	tagged, pin := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	start := func() Provider {
		mirror := fakeEngine{nodeTag: {"kindest/node@" + tagged}, nodeTag + "@" + pin: nil}
		p, _ := newProvider(t, hub, modernEngine{fakeEngine{}, mirror})
		return p
	}

	p := start()
	expect.Equal(t, "the name for kind", expect.Must(p.Ensure(t.Context(), nodeTag)), nodeTag)
	expect.Equal(t, "the record", recorded(t, p), tagged)
	_, err := p.Ensure(t.Context(), "kindest/node:nowhere")
	expect.Error(t, err, "404 Not Found", "nor can the engine pull it: it has no network")

	p = start()
	p.Puller.Lock.Images = []imageref.Ref{{Repository: "docker.io/kindest/node", Tag: "v1", Digest: pin}}
	expect.Equal(t, "the pinned name for kind", expect.Must(p.Ensure(t.Context(), nodeTag)), nodeTag+"@"+pin)

	p = start()
	p.Puller.Settings.Offline = true
	p.Puller.Upstreams = nil
	_, err = p.Ensure(t.Context(), nodeTag)
	expect.Error(t, err, "kreg is offline")
}
