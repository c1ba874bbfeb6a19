package pull

import (
	"errors"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/layer"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/internal/upstream"
)

func TestAPinForAnotherPlatformSaysSo(t *testing.T) {
	r := newRig(t, upstream.Upstream{})
	amd64 := v1.Platform{OS: "linux", Architecture: "amd64"}
	node := expect.Must(layer.Image(amd64, v1.Config{}))
	bundle := expect.Must(layer.Image(amd64, v1.Config{Labels: map[string]string{image.BundleLabel: "registry+v1"}}))
	expect.OK(t, r.quay.Put("t/node:1", node))
	expect.OK(t, r.quay.Put("t/bundle:1", bundle))
	pin := ref("quay.io/t/node:1", node)
	r.Lock.Set(pin)
	r.Platforms = expect.Must(image.ParsePlatforms([]string{"linux/arm64"}))

	expect.Must(r.pull(t, pin))
	r.wantWarning(t, "no image for linux/arm64, only for linux/amd64")

	r.RequirePlatform = true
	if _, err := r.pull(t, pin); !errors.Is(err, image.ErrNoPlatform) {
		t.Errorf("with --platform: %v", err)
	}
	r.log.Reset()
	expect.Must(r.pull(t, ref("quay.io/t/bundle:1")))
	expect.Equal(t, "warnings about a bundle", len(r.log.AllEntries()), 0)

	r.quay.Index("t/app:1", "linux/amd64")
	r.Platforms = expect.Must(image.ParsePlatforms([]string{"linux/amd64,linux/arm64"}))
	expect.Must(r.pull(t, ref("quay.io/t/app:1")))
	r.wantWarning(t, "no image for linux/arm64")
}

func TestAllPlatformsCanDoWithoutAnAttestationOnly(t *testing.T) {
	for platform, optional := range map[string]bool{"unknown/unknown": true, "linux/arm64": false} {
		r := newRig(t, upstream.Upstream{})
		r.Platforms = nil
		index := r.quay.Index("t/app:1", "linux/amd64", platform)
		gone := expect.Must(index.IndexManifest()).Manifests[1].Digest
		r.quay.Fail(mockregistry.Fault{Path: gone.Hex, Status: 404})
		_, err := r.pull(t, ref("quay.io/t/app:1"))
		if !optional {
			expect.Error(t, err, gone.Hex)
			continue
		}
		expect.OK(t, err)
		r.wantWarning(t, "attestation "+gone.String())
		wantWhole(t, r.Kreg, ref("quay.io/t/app:1"))
	}
}
