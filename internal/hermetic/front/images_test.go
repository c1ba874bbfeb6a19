package front_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/docker/docker/api/types/container"
	dockerimage "github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

const app = "quay.test/org/app:1"

func eachEngine(t *testing.T, test func(*testing.T, *rig)) {
	for _, flavor := range fakeengine.Flavors() {
		t.Run(string(flavor), func(t *testing.T) { test(t, newRig(t, flavor, mockregistry.Options{})) })
	}
}

func TestPullByTagLooksLikeTheEnginesOwn(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *rig) {
		image := r.upstream.Image("org/app:1")
		s := r.start(false)
		expect.Contains(t, s.mustPull(app), "Digest: "+digestOf(image), "Downloaded newer image for "+app)
		expect.Contains(t, s.mustPull(app), "Image is up to date for "+app)

		details := s.inspect(app)
		expect.Equal(t, "the image", details.ID, idOf(image))
		expect.Equal(t, "its tags", details.RepoTags, []string{app})
		expect.Equal(t, "its digests", details.RepoDigests, []string{"quay.test/org/app@" + digestOf(image)})
		s.recorded(app + " " + digestOf(image))

		expect.Must(s.ImageRemove(t.Context(), app, dockerimage.RemoveOptions{}))
		expect.Equal(t, "the tags that are left", r.fake.Tags(), nil)
	})
}

func TestADigestNamesItsImageEverywhere(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *rig) {
		image := r.upstream.Image("org/app:1")
		name := app + "@" + digestOf(image)
		s := r.start(false)
		_, err := s.ContainerCreate(t.Context(), &container.Config{Image: name}, &container.HostConfig{}, nil, nil, "c")
		if !engine.IsNotFound(err) {
			t.Fatalf("creating from an image that the engine lacks: %v", err)
		}
		s.mustPull(name)
		expect.Must(s.ContainerCreate(t.Context(), &container.Config{Image: name}, &container.HostConfig{}, nil, nil, "c"))
		expect.Equal(t, "the container's image", expect.Must(s.ContainerInspect(t.Context(), "c")).Config.Image, name)
		expect.OK(t, s.ImageTag(t.Context(), name, "own:1"))
		expect.Equal(t, "the tagged image", r.fake.ImageID("own:1"), idOf(image))

		// A later run finds it too, with the upstream gone.
		r.upstream.Stop()
		later := r.start(true)
		expect.Equal(t, "the image", later.inspect(name).ID, idOf(image))
		later.recorded("quay.test/org/app " + digestOf(image))
	})
}

func TestAWarmEngineRecordsWhatACleanOneWould(t *testing.T) {
	warmUps := map[string]func(r *rig, digest string){
		"by a run": func(r *rig, _ string) { r.start(false).mustPull(app) },
		"by the engine": func(r *rig, digest string) {
			r.fake.AddImage(fakeengine.Image{Tags: []string{app}, Digests: []string{"quay.test/org/app@" + digest}})
		},
	}
	for name, warmUp := range warmUps {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, r *rig) {
				old := r.upstream.Image("org/app:1")
				warmUp(r, digestOf(old))
				id := r.fake.ImageID(app)
				same := r.start(false)
				expect.Equal(t, "the image", same.inspect(app).ID, id)
				same.recorded(app + " " + digestOf(old))
				expect.Must(r.kreg.Client.Stored("quay.test/org/app").Resolve(t.Context(), "1"))

				moved := r.upstream.Image("org/app:1")
				later := r.start(false)
				expect.Equal(t, "the image after the tag has moved", later.inspect(app).ID, idOf(moved))
				later.recorded(app + " " + digestOf(moved))
			})
		})
	}
}

func TestALocalImageIsLeftAlone(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *rig) {
		r.upstream.Image("org/app:1")
		id := r.fake.AddImage(fakeengine.Image{Tags: []string{app, "localhost:5000/app:1"}})
		for _, offline := range []bool{false, true} {
			s := r.start(offline)
			for _, name := range []string{app, "localhost:5000/app:1", id} {
				expect.Equal(t, name, s.inspect(name).ID, id)
			}
			s.recorded()
		}
	})
}

func TestAPinHoldsUntilTheRunTagsAnImageOfItsOwn(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *rig) {
		pinned := r.upstream.Image("org/app:1")
		r.pin(app, pinned)
		r.upstream.Image("org/app:1")
		other := r.fake.AddImage(fakeengine.Image{Tags: []string{app}})
		s := r.start(false)
		expect.Equal(t, "the image", s.inspect(app).ID, idOf(pinned))
		expect.Contains(t, s.warnings(), app+" now names", other[:19])

		expect.OK(t, s.ImageTag(t.Context(), other, app))
		expect.Equal(t, "the image that the run has tagged", s.inspect(app).ID, other)
		s.mustPull(app)
		expect.Equal(t, "the image after a pull", s.inspect(app).ID, idOf(pinned))
		s.recorded(app + " " + digestOf(pinned))
	})
}

func TestTheEnginesCopyServesWhileTheUpstreamIsDown(t *testing.T) {
	r := newDockerRig(t)
	digest := digestOf(r.upstream.Image("org/app:1"))
	id := r.fake.AddImage(fakeengine.Image{Tags: []string{app}, Digests: []string{"quay.test/org/app@" + digest}})
	r.upstream.Stop()

	offline := r.start(true)
	_, err := offline.ImageInspect(t.Context(), app)
	expect.Error(t, err, "offline")
	offline.recorded(app + " refused")

	online := r.start(false)
	expect.Equal(t, "the image", online.inspect(app).ID, id)
	online.recorded(app + " " + digest)
	expect.Contains(t, online.warnings(), "the engine's own copy of "+app)
}

func TestAMissingImageIsRecordedAsSuch(t *testing.T) {
	r := newDockerRig(t)
	s := r.start(false)
	if _, err := s.pull(app, dockerimage.PullOptions{}); !engine.IsNotFound(err) {
		t.Fatalf("the error is %v", err)
	}
	s.recorded(app+" failed", app+" missing network")

	r.upstream.Image("org/app:1")
	r.lock.SetItem(api.Item{Kind: api.KindMissing, Name: app})
	_, err := s.pull(app, dockerimage.PullOptions{})
	expect.Error(t, err, "as kreg.lock says")
}

func TestAPullUsesTheClientsLogin(t *testing.T) {
	r := newRig(t, fakeengine.Docker, mockregistry.Options{Token: true, Username: "user", Password: "secret"})
	image := r.upstream.Image("org/app:1")
	_, err := r.start(false).pull(app, dockerimage.PullOptions{})
	expect.Error(t, err, app)

	s := r.start(false)
	login := expect.Must(registry.EncodeAuthConfig(registry.AuthConfig{Username: "user", Password: "secret"}))
	expect.Must(s.pull(app, dockerimage.PullOptions{RegistryAuth: login}))
	s.recorded(app + " " + digestOf(image))
}

func TestOnlyAPushThatLeavesTheMachineIsRefusedOffline(t *testing.T) {
	r := newDockerRig(t)
	r.routes.HandleFunc("POST /v1.41/images/{host}/org/app/push", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	push := func(s *session, name string) error {
		answer, err := s.ImagePush(t.Context(), name, dockerimage.PushOptions{})
		if err != nil {
			return err
		}
		return answer.Close()
	}
	offline := r.start(true)
	expect.OK(t, push(offline, "localhost:5000/org/app:1"))
	expect.Error(t, push(offline, app), app, "a push to an outside registry")
	offline.recorded(app + " live refused")

	online := r.start(false)
	expect.OK(t, push(online, app))
	online.recorded(app + " live network")
}
