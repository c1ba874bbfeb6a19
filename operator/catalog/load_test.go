package catalog_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/catalog"
)

func directory(files map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func asJSON(t *testing.T, c *catalog.Catalog) string {
	t.Helper()
	var out bytes.Buffer
	if err := c.WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLoadGivesTheSameCatalogHoweverItIsSaved(t *testing.T) {
	text := with("{schema: example.note, package: demo, big: 9007199254740993, range: '<1'}")
	original := read(t, text)
	want := asJSON(t, original)
	if !strings.Contains(want, "9007199254740993") || !strings.Contains(want, `"<1"`) {
		t.Fatalf("a blob of an unknown schema was changed:\n%s", want)
	}
	var yaml bytes.Buffer
	if err := original.WriteYAML(&yaml); err != nil {
		t.Fatal(err)
	}
	first, rest, _ := strings.Cut(text, "---\n")
	for name, files := range map[string]map[string]string{
		"JSON stream":  {"catalog.json": want},
		"written YAML": {"catalog.yaml": yaml.String()},
		"Windows":      {"catalog.yaml": "\ufeff# a comment\r\n" + strings.ReplaceAll(text, "\n", "\r\n") + "---\r\n"},
		"split":        {"z/deep/package": first, "a.yml": rest, "empty.yaml": ""},
		"litter":       {"c.yaml": text, "c.yaml~": text, ".DS_Store": "\x00", ".git/config": "[core]"},
		"ignored": {
			".indexignore": "\ufeff# docs\r\n*.md\r\nobjects/\r\n/top.yaml\r\n", "a/README.md": "Hello", "a/objects/x.yaml": "kind: X", "top.yaml": "x",
			"b/.indexignore": "*\n!top.yaml", "b/top.yaml": text, "b/OWNERS": "x",
		},
	} {
		c, err := catalog.Load(directory(files))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, asJSON(t, c)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestLoadNamesEveryBadFile(t *testing.T) {
	_, err := catalog.Load(directory(map[string]string{
		"README.md": "Our catalog",
		"a.yaml":    "schema: olm.package\nname: a\n---\nschema: olm.channel\nname: 1.5\n",
		"b.yaml":    "schema: olm.channel\nentries: {name: x}\n",
		"c.json":    `{"schema": "olm.package",`,
		"d.yaml":    "kind: ConfigMap\n",
	}))
	for _, want := range []string{
		"name it in .indexignore",
		"a.yaml:4: name must be text (put it in quotes)",
		"b.yaml:1: olm.channel: entries must be a list",
		"c.json:1: invalid JSON",
		"d.yaml:1: not a catalog blob",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in:\n%v", want, err)
		}
	}
}

func TestOneFileMayPassTheLimitOfAManifest(t *testing.T) {
	const blob = `{"schema": "olm.package", "name": "a"}`
	stream := blob + strings.Repeat("\n", kubeyaml.MaxFileSize) + blob
	c, err := catalog.Read(strings.NewReader(stream), "all.json", nil)
	expect.OK(t, err)
	expect.Equal(t, "the packages", len(c.Packages), 2)
}
