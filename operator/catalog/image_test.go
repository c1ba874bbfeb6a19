package catalog_test

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kreg-dev/kreg/internal/image/tarfs"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/catalog"
)

func TestImageIsReproducibleAndReadsBack(t *testing.T) {
	text := with("{schema: example.note, package: ../../etc}")
	c := read(t, text)
	image := expect.Must(c.Image(catalog.ImageOptions{}))
	if err := validate.Image(image); err != nil {
		t.Error(err)
	}
	if diff := cmp.Diff(asJSON(t, c), asJSON(t, expect.Must(catalog.FromImage(image)))); diff != "" {
		t.Error(diff)
	}
	files := expect.Must(tarfs.FromImage(image, 1<<20))
	if got := slices.Concat(expect.Must(fs.Glob(files, "*/*.json")), expect.Must(fs.Glob(files, "*/*/*.json"))); !slices.Equal(got, []string{"configs/catalog.json", "configs/demo/catalog.json"}) {
		t.Errorf("the image holds %v", got)
	}

	blobs := strings.Split(text, "---\n")
	slices.Reverse(blobs)
	reversed := expect.Must(read(t, strings.Join(blobs, "---\n")).Image(catalog.ImageOptions{}))
	if expect.Must(image.Digest()) != expect.Must(reversed.Digest()) {
		t.Error("the order of the blobs changes the digest")
	}
}

func TestSelfServingImageHasNoCache(t *testing.T) {
	image := expect.Must(read(t, valid).Image(catalog.ImageOptions{OPM: expect.Must(random.Image(100, 1))}))
	want := v1.Config{Entrypoint: []string{"/bin/opm"}, Cmd: []string{"serve", "/configs"}, Labels: map[string]string{catalog.DirectoryLabel: "/configs"}}
	if diff := cmp.Diff(want, expect.Must(image.ConfigFile()).Config); diff != "" {
		t.Error(diff)
	}
	if layers := expect.Must(image.Manifest()).Layers; len(layers) != 2 || layers[1].MediaType != types.DockerLayer {
		t.Errorf("the layers on a Docker base are %v", layers)
	}
	if _, err := read(t, valid).Image(catalog.ImageOptions{OPM: image}); err == nil || !strings.Contains(err.Error(), "is a catalog itself") {
		t.Errorf("a catalog as the base gave %v", err)
	}
}

func TestImageRefusals(t *testing.T) {
	if _, err := read(t, edit("3.0.0", "x")).Image(catalog.ImageOptions{}); !errors.As(err, new(catalog.Problems)) {
		t.Errorf("an invalid catalog gave %v", err)
	}
	if _, err := catalog.FromImage(expect.Must(random.Image(100, 1))); err == nil || !strings.Contains(err.Error(), "not a file-based catalog") {
		t.Errorf("another image gave %v", err)
	}
}
