package catalogbuild_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/internal/testing/corpus"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/internal/testing/olmtest"
	"github.com/kreg-dev/kreg/operator/catalog"
)

func newBuilder(t testing.TB, upstreams map[string]string) catalogbuild.Builder {
	c := inprocess.Start(t, upstreams).Client
	return catalogbuild.Builder{Client: c, Log: expect.Silence(), Opener: source.Opener{Registry: source.Running(&resolver.Resolver{Kreg: c})}}
}

// packages returns the corpus's directories that hold a released bundle for each version.
func packages(t testing.TB) []string {
	var dirs []string
	for _, manifests := range corpus.Glob(t, "*/*/manifests") {
		dirs = append(dirs, filepath.Dir(filepath.Dir(manifests)))
	}
	return slices.Compact(dirs)
}

func TestCorpus(t *testing.T) {
	builder := newBuilder(t, map[string]string{"example.com": mockregistry.Start(t, mockregistry.Options{}).URL})
	for _, dir := range packages(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			ref := imageref.Ref{Repository: "example.com/org/" + filepath.Base(dir), Tag: "dev"}
			result := expect.Must(builder.Build(t.Context(), ref, catalogbuild.Input{Sources: []string{dir}}))
			request := expect.Must(catalogbuild.Request(t.Context(), builder.Opener, ref.String()))
			if problems := request.Content.Validate(); problems != nil {
				t.Error(problems)
			}
			if want := len(expect.Must(os.ReadDir(dir))); len(request.Content.Bundles) != want || len(result.Bundles) != want {
				t.Errorf("%d bundles are listed and %d stored, want %d", len(request.Content.Bundles), len(result.Bundles), want)
			}
			for _, b := range request.Content.Bundles {
				if stored := expect.Must(builder.Opener.Bundle(t.Context(), b.Image)); stored.CSV.Name != b.Name {
					t.Errorf("the image of %s holds %s", b.Name, stored.CSV.Name)
				}
			}
			for _, channel := range request.Content.Channels {
				request.Package, request.Channel = channel.Package, channel.Name
				if findings := olmtest.Check(t, expect.Must(olm.NewPlan(request)).Objects()); findings != nil {
					t.Error(findings)
				}
			}
		})
	}
}

func TestSelfServingCatalogHasThePlatformsOfKind(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{})
	mock.Index("opm:latest", "linux/amd64", "linux/arm64", "linux/s390x")
	builder := newBuilder(t, map[string]string{"example.com": mock.URL})
	content := &catalog.Catalog{
		Packages: []catalog.Package{{Name: "demo", DefaultChannel: "stable"}},
		Channels: []catalog.Channel{{Package: "demo", Name: "stable", Entries: []catalog.Entry{{Name: "demo.v1"}}}},
		Bundles: []catalog.Bundle{{Package: "demo", Name: "demo.v1", Image: "example.com/bundle:1", Properties: []catalog.Property{
			{Type: "olm.package", Value: []byte(`{"packageName": "demo", "version": "1.0.0"}`)},
		}}},
	}
	ref := imageref.Ref{Repository: "catalog", Tag: "dev"}
	expect.Must(builder.Build(t.Context(), ref, catalogbuild.Input{Extra: content, OPMImage: "example.com/opm:latest"}))

	mock.Stop()
	var platforms []string
	for img := range expect.Must(image.Read(t.Context(), builder.Client.Stored(ref.Repository), ref.Tag)).Images() {
		platforms = append(platforms, img.Platform.String())
	}
	if want := []string{"linux/amd64", "linux/arm64"}; !slices.Equal(platforms, want) {
		t.Errorf("got %v, want %v", platforms, want)
	}
	if request := expect.Must(catalogbuild.Request(t.Context(), builder.Opener, builder.Client.Home().Format(ref))); !request.SelfServing {
		t.Error("the image is not taken as self-serving")
	}
}

func TestBundleWithoutAPackageSaysWhereItBelongs(t *testing.T) {
	dir := expect.Files(t, t.TempDir(), map[string]string{
		"metadata/annotations.yaml": "annotations: {operators.operatorframework.io.bundle.channels.v1: stable}",
		"manifests/csv.yaml": "{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, " +
			"metadata: {name: op.v1.0.0}, spec: {version: 1.0.0}}",
	})
	ref := imageref.Ref{Repository: "catalog", Tag: "dev"}
	_, err := newBuilder(t, nil).Build(t.Context(), ref, catalogbuild.Input{Sources: []string{dir}})
	expect.Error(t, err, "bundle.package.v1 in metadata/annotations.yaml")
}

// BenchmarkBuildCorpus builds and stores one catalog of every bundle in the corpus.
func BenchmarkBuildCorpus(b *testing.B) {
	input := catalogbuild.Input{Sources: packages(b)}
	builder := newBuilder(b, nil)
	for b.Loop() {
		expect.Must(builder.Build(b.Context(), imageref.Ref{Repository: "catalog", Tag: "dev"}, input))
	}
}
