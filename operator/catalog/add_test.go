package catalog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kreg-dev/kreg/operator/catalog"
)

func TestAddLinksBundles(t *testing.T) {
	for name, tt := range map[string]struct {
		sources     []catalog.Source
		edges, note string
	}{
		"declared edges stay": {
			[]catalog.Source{demo("1.0.0"), demo("1.1.0"), demo("2.0.0", "replaces: demo.v1.0.0", "skips: [demo.v1.1.0]")},
			"stable 2.0.0 replaces 1.0.0 skips 1.1.0\nstable 1.1.0\nstable 1.0.0", "",
		},
		"no edges": {
			[]catalog.Source{demo("0.10.0"), demo("0.9.0")},
			"stable 0.10.0 replaces 0.9.0\nstable 0.9.0", "added by version order: demo.v0.10.0 replaces demo.v0.9.0",
		},
		"mistyped replaces": {
			[]catalog.Source{demo("1.0.0"), demo("2.0.0", "replaces: dmeo.1")},
			"stable 2.0.0 replaces 1.0.0 skips dmeo.1\nstable 1.0.0", `it named "dmeo.1", which is not in the channel`,
		},
		"fork": {
			[]catalog.Source{demo("1.0.0"), demo("1.0.1", "replaces: demo.v1.0.0"), demo("1.0.2", "replaces: demo.v1.0.1"), demo("2.0.0", "replaces: demo.v1.0.0")},
			"stable 2.0.0 replaces 1.0.0 skips 1.0.2 skips 1.0.1\nstable 1.0.2 replaces 1.0.1\nstable 1.0.1 replaces 1.0.0\nstable 1.0.0", "demo.v2.0.0 skips demo.v1.0.1",
		},
		"one bundle twice": {[]catalog.Source{demo("1.0.0"), demo("1.0.0")}, "stable 1.0.0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var c catalog.Catalog
			notes, err := c.Add(tt.sources...)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tt.edges, edges(&c)); diff != "" {
				t.Error(diff)
			}
			if got := strings.Join(notes, "\n"); (got == "") != (tt.note == "") || !strings.Contains(got, tt.note) {
				t.Errorf("notes are %q, want %q", got, tt.note)
			}
			if problems := c.Validate(); problems != nil {
				t.Error(problems)
			}
		})
	}
}

// Whatever older bundles the CSVs name, linking ends in a valid catalog that
// keeps every declared edge, in any order of the sources.
func TestAddAlwaysFindsOneHead(t *testing.T) {
	template := demo("0.0.0")
	rapid.Check(t, func(t *rapid.T) {
		var sources []catalog.Source
		older := []string{"absent"}
		for i := range rapid.IntRange(2, 7).Draw(t, "bundles") {
			b := *template.Bundle
			b.CSV = b.CSV.DeepCopy()
			b.CSV.Name, b.CSV.Spec.Version.Major = fmt.Sprint("demo.v", i), uint64(i)
			b.CSV.Spec.Replaces = rapid.SampledFrom(append([]string{""}, older...)).Draw(t, "replaces")
			b.CSV.Spec.Skips = rapid.SliceOfN(rapid.SampledFrom(older), 0, 2).Draw(t, "skips")
			sources, older = append(sources, catalog.Source{Bundle: &b, Image: b.CSV.Name}), append(older, b.CSV.Name)
		}
		var c, shuffled catalog.Catalog
		notes, err := c.Add(sources...)
		if err != nil {
			t.Fatal(err)
		}
		if problems := c.Validate(); len(notes) > 0 && problems != nil || strings.Contains(problems.Error(), "head") {
			t.Fatalf("%v in\n%s", problems, edges(&c))
		}
		for i, entry := range c.Channels[0].Entries {
			spec := sources[i].Bundle.CSV.Spec
			for _, from := range append([]string{spec.Replaces}, spec.Skips...) {
				if from != "" && from != entry.Replaces && !slices.Contains(entry.Skips, from) {
					t.Fatalf("%s lost its edge from %s", entry.Name, from)
				}
			}
		}
		if _, err := shuffled.Add(rapid.Permutation(sources).Draw(t, "order")...); err != nil || !cmp.Equal(c, shuffled) {
			t.Fatal(err, cmp.Diff(c, shuffled))
		}
	})
}

func TestAddExtendsACatalog(t *testing.T) {
	c := read(t, valid)
	if _, err := c.Add(demo("4.0.0")); err != nil {
		t.Fatal(err)
	}
	if got := edges(c); !strings.HasPrefix(got, "stable 4.0.0 replaces 3\n") || len(c.Packages) != 1 {
		t.Errorf("got %d packages and\n%s", len(c.Packages), got)
	}
}

func TestAddChoosesChannels(t *testing.T) {
	in := func(version, defaultChannel string, channels ...string) catalog.Source {
		s := demo(version)
		s.Bundle.Channels, s.Bundle.DefaultChannel = channels, defaultChannel
		return s
	}
	for _, tt := range []struct {
		sources    []catalog.Source
		want, note string
	}{
		{[]catalog.Source{in("2.0.0", "b", "b"), in("1.0.0", "a", "a")}, "b", ""},
		{[]catalog.Source{in("1.0.0", "a", "a"), in("2.0.0", "", "b")}, "a", ""},
		{[]catalog.Source{in("1.0.0", "gone", "b", "a")}, "b", "so that is b"},
		{[]catalog.Source{in("1.0.0", "")}, "stable", "names no channel"},
	} {
		var c catalog.Catalog
		notes, err := c.Add(tt.sources...)
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(notes, "\n")
		if c.Packages[0].DefaultChannel != tt.want || (got == "") != (tt.note == "") || !strings.Contains(got, tt.note) {
			t.Errorf("default channel %q with notes %q, want %q and %q", c.Packages[0].DefaultChannel, got, tt.want, tt.note)
		}
	}
}

func TestAddDerivesPropertiesAndRelatedImages(t *testing.T) {
	files := demoFiles("1.0.0",
		`relatedImages: [{name: manager, image: "example.com/manager:1"}]`,
		"customresourcedefinitions: {required: [{name: issuers.cert-manager.io, kind: Issuer, version: v1}]}",
		"apiservicedefinitions: {owned: [{group: metrics.example.com, kind: Metric, version: v1, name: metrics}]}")
	files["manifests/crd.yaml"] = &fstest.MapFile{Data: []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec: {group: example.com, names: {kind: Widget, plural: widgets}, versions: [{name: v2}, {name: v1}]}`)}
	files["metadata/dependencies.yaml"] = &fstest.MapFile{Data: []byte(`dependencies:
- {type: olm.package, value: {packageName: other, version: ">=1.0.0"}}
- {type: olm.gvk, value: {version: v1, kind: Issuer, group: cert-manager.io}}
- {type: olm.constraint, value: {cel: {rule: "true"}}}`)}
	files["metadata/properties.yaml"] = &fstest.MapFile{Data: []byte(`properties: [{type: custom, value: 1}]`)}
	source := sourceOf(files)
	source.Bundle.CSV.Annotations = map[string]string{"olm.properties": `[{"type": "olm.maxOpenShiftVersion", "value": "4.8"}]`, "olm.skipRange": "<1.0.0"}

	var c catalog.Catalog
	if _, err := c.Add(source); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, p := range c.Bundles[0].Properties {
		got = append(got, p.Type+" "+string(p.Value))
	}
	want := []string{
		`custom 1`,
		`olm.constraint {"cel":{"rule":"true"}}`,
		`olm.gvk {"group":"example.com","kind":"Widget","version":"v1"}`,
		`olm.gvk {"group":"example.com","kind":"Widget","version":"v2"}`,
		`olm.gvk {"group":"metrics.example.com","kind":"Metric","version":"v1"}`,
		`olm.gvk.required {"group":"cert-manager.io","kind":"Issuer","version":"v1"}`,
		`olm.maxOpenShiftVersion "4.8"`,
		`olm.package {"packageName":"demo","version":"1.0.0"}`,
		`olm.package.required {"packageName":"other","versionRange":">=1.0.0"}`,
	}
	if diff := cmp.Diff(want, got[:len(got)-1]); diff != "" {
		t.Error(diff)
	}
	if last := got[len(got)-1]; !strings.HasPrefix(last, "olm.csv.metadata ") || !strings.Contains(last, `"installModes":[{"supported":true,"type":"AllNamespaces"}]`) {
		t.Errorf("the last property is %s", last)
	}
	related := []catalog.RelatedImage{{Image: source.Image}, {Image: "example.com/init:1"}, {Name: "manager", Image: "example.com/manager:1"}}
	if diff := cmp.Diff(related, c.Bundles[0].RelatedImages); diff != "" {
		t.Error(diff)
	}
	if got := c.Channels[0].Entries[0].SkipRange; got != "<1.0.0" {
		t.Errorf("skipRange is %q", got)
	}
}

func TestAddChangesNothingOnError(t *testing.T) {
	var c catalog.Catalog
	_, err := c.Add(demo("1.0.0"), demo("2.0.0", "customresourcedefinitions: {required: [{name: issuers}]}"))
	if err == nil || !strings.Contains(err.Error(), `demo-bundle:2.0.0: the required CRD "issuers" has no group`) || !cmp.Equal(c, catalog.Catalog{}) {
		t.Errorf("got %v and %+v", err, c)
	}
}
