package catalog_test

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/operator/catalog"
)

// valid is a catalog that each case below breaks with one edit.
const valid = `
{schema: olm.package, name: demo, defaultChannel: stable}
---
schema: olm.channel
package: demo
name: stable
entries:
- {name: demo.v1}
- {name: demo.v2, replaces: demo.v1}
- {name: demo.v3, replaces: demo.v2}
---
{schema: olm.bundle, package: demo, name: demo.v1, image: "example.com/demo:1", properties: [{type: olm.package, value: {packageName: demo, version: 1.0.0}}]}
---
{schema: olm.bundle, package: demo, name: demo.v2, image: "example.com/demo:2", properties: [{type: olm.package, value: {packageName: demo, version: 2.0.0}}]}
---
{schema: olm.bundle, package: demo, name: demo.v3, image: "example.com/demo:3", properties: [{type: olm.package, value: {packageName: demo, version: 3.0.0}}]}
`

func read(t *testing.T, text string) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Read(strings.NewReader(text), "catalog.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func edit(old, replacement string) string { return strings.ReplaceAll(valid, old, replacement) }

func with(blob string) string { return valid + "---\n" + blob + "\n" }

func deprecating(entries string) string {
	return with("{schema: olm.deprecations, package: demo, entries: [" + entries + "]}")
}

func TestValidate(t *testing.T) {
	for name, tt := range map[string]struct{ text, want string }{
		"valid":                   {valid, ""},
		"unknown schema":          {with("{schema: example.note, package: other}"), ""},
		"tail replaces an absent": {edit("{name: demo.v1}", "{name: demo.v1, replaces: demo.v0}"), ""},
		"skips alone":             {edit("replaces: demo.v2", "skips: [demo.v1, demo.v2]"), ""},
		"objects and no image":    {edit(`image: "example.com/demo:1", properties: [`, "properties: [{type: olm.bundle.object, value: {data: e30=}}, "), ""},
		"release":                 {strings.ReplaceAll(edit("3.0.0", `2.0.0, release: "1"`), "demo.v3", "demo-v2.0.0-1"), ""},
		"deprecations":            {deprecating("{reference: {schema: olm.package}, message: m}, {reference: {schema: olm.bundle, name: demo.v1}, message: m}"), ""},

		"package name":       {edit("demo", "de_mo"), `package "de_mo": the name must be`},
		"duplicate package":  {with("{schema: olm.package, name: demo}"), "duplicate package"},
		"unknown package":    {with("{schema: olm.channel, package: dmeo, name: fast}"), `package "dmeo": unknown package`},
		"no channel":         {with("{schema: olm.package, name: other}"), `package "other": has no channel`},
		"no default":         {edit(", defaultChannel: stable", ""), "has no default channel"},
		"unknown default":    {edit("defaultChannel: stable", "defaultChannel: fast"), `"fast" does not exist; set defaultChannel to one of: stable`},
		"unnamed channel":    {with("{schema: olm.channel, package: demo, entries: [{name: demo.v1}]}"), "a channel has no name"},
		"duplicate channel":  {with("{schema: olm.channel, package: demo, name: stable, entries: [{name: demo.v1}]}"), "duplicate channel"},
		"empty channel":      {with("{schema: olm.channel, package: demo, name: fast}"), `channel "fast": has no entries`},
		"duplicate entry":    {edit("- {name: demo.v1}", "- {name: demo.v1}\n- {name: demo.v1}"), `bundle "demo.v1": duplicate entry`},
		"entry of no bundle": {with("{schema: olm.channel, package: demo, name: fast, entries: [{name: demo.v9}]}"), `bundle "demo.v9": no olm.bundle blob`},
		"mistyped replaces":  {edit("replaces: demo.v2", "replaces: demo.2"), `multiple heads: demo.v2, demo.v3; make the newest replace or skip the others (demo.v3 replaces "demo.2", which is not in the channel)`},
		"skipRange alone":    {edit("replaces: demo.v2", `skipRange: "<3.0.0"`), "a skipRange does not count"},
		"no head":            {edit("{name: demo.v1}", "{name: demo.v1, replaces: demo.v3}"), "has no head"},
		"cycle":              {edit("{name: demo.v1}", "{name: demo.v1, replaces: demo.v2}"), "cycle: demo.v2 -> demo.v1 -> demo.v2"},
		"stranded":           {edit("replaces: demo.v2", "replaces: demo.v2, skips: [demo.v2]"), "stranded entries: demo.v1;"},
		"empty skip":         {edit("{name: demo.v1}", `{name: demo.v1, skips: [""]}`), "skips has an empty item"},
		"skipRange":          {edit("{name: demo.v1}", "{name: demo.v1, skipRange: old}"), `skipRange "old" is not a range`},
		"bundle in none":     {edit("- {name: demo.v3, replaces: demo.v2}\n", ""), `bundle "demo.v3": is in no channel`},
		"duplicate bundle":   {edit("name: demo.v3, image", "name: demo.v2, image"), "duplicate bundle"},
		"unnamed bundle":     {edit("name: demo.v3, image", "image"), "has no name"},
		"duplicate version":  {edit("3.0.0", "2.0.0"), `bundle "demo.v3": duplicate version: "demo.v2" is 2.0.0 too`},
		"leading v":          {edit("3.0.0", "v3.0.0"), `version "v3.0.0" is not semver`},
		"no olm.package":     {edit("type: olm.package", "type: other"), "has 0 olm.package properties"},
		"other packageName":  {edit("packageName: demo", "packageName: other"), `names the package "other"`},
		"property shape":     {edit("properties: [", "properties: [{type: olm.gvk, value: [a]}, "), "property olm.gvk: the value must be a mapping"},
		"property no value":  {edit("properties: [", "properties: [{type: custom}, "), "property custom: has no value"},
		"no image":           {edit(`image: "example.com/demo:1", `, ""), `bundle "demo.v1": has no image`},
		"image":              {edit("example.com/demo:1", "example.com/Demo:1"), "is not an image name"},
		"related image":      {edit("properties:", "relatedImages: [{image: a b}], properties:"), `related image "a b"`},
		"release name":       {edit("3.0.0", `3.0.0, release: "1"`), `must be named "demo-v3.0.0-1"`},
		"release syntax":     {edit("3.0.0", `3.0.0, release: "01"`), `release "01" is invalid`},
		"release and build":  {edit("3.0.0", `3.0.0+b, release: "1"`), "both a release and build metadata"},

		"two deprecation blobs": {deprecating("") + "---\n{schema: olm.deprecations, package: demo}", "has 2 olm.deprecations blobs"},
		"deprecated bundle":     {deprecating("{reference: {schema: olm.bundle, name: x}, message: m}"), "a bundle that does not exist"},
		"deprecated channel":    {deprecating("{reference: {schema: olm.channel, name: x}, message: m}"), "a channel that does not exist"},
		"deprecated package":    {deprecating("{reference: {schema: olm.package, name: demo}, message: m}"), "must have no name"},
		"deprecated what":       {deprecating("{message: m}"), "needs a reference.schema"},
		"deprecated twice":      {deprecating("{reference: {schema: olm.package}, message: m}, {reference: {schema: olm.package}, message: x}"), "is a duplicate"},
		"deprecated silently":   {deprecating("{reference: {schema: olm.package}}"), "has no message"},
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, tt.text).Validate().Error()
			if (got == "") != (tt.want == "") || !strings.Contains(got, tt.want) {
				t.Errorf("got problems %q, want %q", got, tt.want)
			}
		})
	}
}

func TestValidateReportsEveryProblem(t *testing.T) {
	text := strings.NewReplacer("defaultChannel: stable", "defaultChannel: x", "3.0.0", "three", "demo:1", "demo:").Replace(valid)
	if problems := read(t, text).Validate(); len(problems) != 3 {
		t.Errorf("want 3 problems, got:\n%s", problems.Error())
	}
}
