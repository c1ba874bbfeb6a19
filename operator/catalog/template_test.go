package catalog_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kreg-dev/kreg/operator/catalog"
)

func tier(name string, versions ...string) string {
	text := name + ":\n  Bundles:\n"
	for _, version := range versions {
		text += "  - Image: demo:" + version + "\n"
	}
	return text
}

func TestTemplates(t *testing.T) {
	const semver = "Schema: olm.semver\n"
	for name, tt := range map[string]struct{ text, defaultChannel, edges string }{
		"basic": {`
schema: olm.template.basic
entries:
- {schema: olm.package, name: demo, defaultChannel: a}
- {schema: olm.channel, package: demo, name: a, entries: [{name: demo.v1.0.0}, {name: demo.v2.0.0, skips: [demo.v1.0.0]}]}
- {schema: olm.bundle, image: "demo:1.0.0"}
- {schema: olm.bundle, image: "demo:2.0.0"}`, "a", "a 2.0.0 skips 1.0.0\na 1.0.0"},
		"minor channels": {semver + tier("Candidate", "2.0.0", "1.1.1") + tier("Stable", "1.1.1", "1.0.0", "1.0.1", "1.1.0"), "stable-v1.1", `candidate-v1.1 1.1.1
candidate-v2.0 2.0.0
stable-v1.0 1.0.1 skips 1.0.0
stable-v1.0 1.0.0
stable-v1.1 1.1.1 replaces 1.0.1 skips 1.0.0 skips 1.1.0
stable-v1.1 1.1.0`},
		"major channels": {"schema: olm.semver\ngenerateMajorChannels: true\n" + tier("fast", "0.1.0", "0.2.0", "1.0.0"), "fast-v1",
			"fast-v0 0.2.0 replaces 0.1.0\nfast-v0 0.1.0\nfast-v1 1.0.0"},
		"both": {semver + "GenerateMajorChannels: true\nGenerateMinorChannels: true\n" + tier("Stable", "1.0.0"), "stable-v1.0",
			"stable-v1 1.0.0\nstable-v1.0 1.0.0"},
		"preference": {semver + "GenerateMajorChannels: true\nGenerateMinorChannels: true\nDefaultChannelTypePreference: major\n" + tier("Stable", "1.0.0"), "stable-v1",
			"stable-v1 1.0.0\nstable-v1.0 1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			c, err := catalog.Read(strings.NewReader(tt.text), "template.yaml", resolveDemo)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tt.edges, edges(c)); diff != "" {
				t.Error(diff)
			}
			if got := c.Packages[0].DefaultChannel; got != tt.defaultChannel {
				t.Errorf("the default channel is %s, want %s", got, tt.defaultChannel)
			}
			if problems := c.Validate(); problems != nil {
				t.Error(problems)
			}
		})
	}
}

func TestTemplateErrors(t *testing.T) {
	const semver = "Schema: olm.semver\n"
	for text, want := range map[string]string{
		semver:                           "t.yaml:1: the template lists no bundles",
		semver + tier("Stabel", "1.0.0"): `unknown field "Stabel"`,
		semver + tier("Stable", "1.0.0+a", "1.0.0+b"):                            "cannot be ordered",
		semver + "Stable: {Bundles: [{}]}":                                       "a bundle has no image",
		semver + "DefaultChannelTypePreference: major\n" + tier("Fast", "1.0.0"): "no major channels are generated",
		semver + "DefaultChannelTypePreference: patch":                           "use major or minor",
		"schema: olm.template.basic":                                             "the template is empty",
		"{schema: olm.template.basic, entries: [{image: x}]}":                    "t.yaml:1: entries[0]: not a catalog blob",
		"schema: olm.template.substitutes":                                       "is not supported",
	} {
		if _, err := catalog.Read(strings.NewReader(text), "t.yaml", resolveDemo); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestSemverTemplateHoldsOnePackage(t *testing.T) {
	mixed := func(images []string) ([]catalog.Source, error) {
		sources, err := resolveDemo(images)
		sources[1].Bundle.Package = "other"
		return sources, err
	}
	_, err := catalog.Read(strings.NewReader("Schema: olm.semver\n"+tier("Stable", "1.0.0", "2.0.0")), "t.yaml", mixed)
	if err == nil || !strings.Contains(err.Error(), `demo:2.0.0 belongs to the package "other"`) {
		t.Errorf("got %v", err)
	}
}
