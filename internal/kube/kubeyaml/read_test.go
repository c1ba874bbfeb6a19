package kubeyaml

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func asYAML(name string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata:\n  name: " + name + "\n"
}

func asJSON(name string) string {
	return `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"` + name + `"}}`
}

func places(objects []Object) string {
	var all []string
	for _, o := range objects {
		all = append(all, fmt.Sprintf("%s/%s@%s", o.GetKind(), o.GetName(), o.Position()))
	}
	return strings.Join(all, " ")
}

func TestParse(t *testing.T) {
	two := asYAML("a") + "---\n" + asYAML("b")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(asJSON("a") + "\n" + asJSON("b"))
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		in   string
		a, b int
	}{
		"documents":       {two, 1, 6},
		"empty documents": {"\n---\n# none\n--- # first\n" + two + "---\n...\n", 5, 10},
		"BOM and CRLF":    {"\ufeff" + strings.ReplaceAll(two, "\n", "\r\n"), 1, 6},
		"UTF-16":          {utf16, 1, 2},
		"a repeated kind": {two + "kind: Secret\n", 1, 6},
		"JSON stream":     {"\n" + asJSON("a") + "\n\n\t" + asJSON("b"), 2, 4},
		"JSON with ---":   {asJSON("a") + "\n---\n" + asJSON("b"), 1, 3},
		"JSON array":      {"[" + asJSON("a") + "," + asJSON("b") + "]", 1, 1},
		"List":            {"apiVersion: v1\nkind: List\nitems:\n- " + asJSON("a") + "\n- " + asJSON("b"), 4, 5},
		"typed list":      {"apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}", 4, 5},
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := Read(strings.NewReader(tc.in), "f")
			if want := fmt.Sprintf("Secret/a@f:%d Secret/b@f:%d", tc.a, tc.b); err != nil || places(objects) != want {
				t.Errorf("got %q, %v; want %q", places(objects), err, want)
			}
		})
	}
}

func TestValuesAreKubectls(t *testing.T) {
	in := []byte(`
base: &base {a: 1, b: 2}
merged: {<<: *base, b: 3}
scalars: [yes, "yes", Off, 0644, 0x1f, 1.0, 1.5, 1e3, ~, 2020-01-02, 2020-01-02T03:04:05Z, !!str 5, 1.2.3, "", 1_000]
8080: port
twice: 1
twice: 2
`)
	var want map[string]any
	if err := kyaml.Unmarshal(in, &want); err != nil {
		t.Fatal(err)
	}
	docs, err := Documents(in, "f")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, docs[0].Value); diff != "" {
		t.Error(diff)
	}
}

func TestParseErrors(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, tc := range []struct{ in, want string }{
		{asYAML("a") + "---\nkind: Secret\n", "f:6: not a Kubernetes object"},
		{asYAML("a") + "---\na: b: c\n", "f:6: invalid YAML"},
		{asYAML("a") + "<<<<<<< HEAD\na: 1\n=======\n", "f:5: merge conflict"},
		{asJSON("a") + "\n{\n\"a\" 1}", "f:3: invalid JSON"},
		{"name: {{ .Values.name }}", "render it first"},
		{"a:\n\tb: 1\n", "f:2: invalid YAML: indented with a tab"},
		{"a: 1\nb:\u00a02\nc: 3\n", "f:2: invalid YAML: a no-break space"},
		{"```yaml\na: 1\n```\n", "f:1: invalid YAML: a Markdown fence"},
		{asYAML("a") + asYAML("b"), "f:5: another document starts here"},
		{"schema: a\nname: a\nschema: b\nname: b\n", "f:3: another document starts here"},
		{"a: .inf", "put it in quotes"},
		{"a: &a [*a]", "aliases refer to themselves"},
		{bomb, "expand to more than"},
		{strings.Repeat(" ", MaxFileSize+1), "limit of 64 MiB"},
	} {
		if _, err := Parse([]byte(tc.in), "f"); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.40q: got %v, want %q", tc.in, err, tc.want)
		}
	}
}

func TestDecodeNamesEveryField(t *testing.T) {
	const pod = `{"apiVersion": "v1", "kind": "Pod",
  "metadata": {"labels": {"a.b/c": 1.10}},
  "spec": {"containers": [{"name": "a", "Image": "b"},
    {"args": "x",
     "resources": {"limits": {"cpu": "lots"}}}]}}`
	for name, in := range map[string]string{
		"JSON": asJSON("a") + "\n\n\n" + pod,
		"List": "---\n---\nkind: List\nitems: [" + pod + "]",
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := Parse([]byte(in), "f")
			if err != nil {
				t.Fatal(err)
			}
			doc := objects[len(objects)-1].Document()
			err = doc.DecodeStrict(&corev1.Pod{})
			for _, want := range []string{
				"f:5: metadata.labels[a.b/c]: want a string, got a number; put the value in quotes",
				"f:6: spec.containers[0].Image: unknown field",
				"f:7: spec.containers[1].args: want a list, got a string",
				"f:8: spec.containers[1].resources.limits[cpu]: quantities must match",
			} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %s", err, want)
				}
			}
			if got := doc.TextOf("metadata.labels[a.b/c]"); got != "1.10" {
				t.Errorf("got the text %q", got)
			}
		})
	}
}

func TestReadDirectory(t *testing.T) {
	files := fstest.MapFS{
		"A.YML":         {Data: []byte(asYAML("a"))},
		"sub/odd name":  {Data: []byte(asJSON("b"))},
		"A.YML~":        {Data: []byte(asYAML("backup"))},
		".git/c.yaml":   {Data: []byte(asYAML("hidden"))},
		"README.md":     {Data: []byte("a: b: c")},
		"Chart.yaml":    {Data: []byte("apiVersion: v2\nname: chart")},
		"patch-op.yaml": {Data: []byte("- op: add")},
	}
	save := func() string {
		dir := t.TempDir()
		if err := os.CopyFS(dir, files); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	t.Chdir(save())
	objects, err := ReadPath(".")
	if want := "Secret/a@A.YML:1 Secret/b@" + filepath.Join("sub", "odd name") + ":1"; err != nil || places(objects) != want {
		t.Errorf("got %q, %v; want %q", places(objects), err, want)
	}

	files["x.yaml"] = &fstest.MapFile{Data: []byte("a: b: c")}
	files["y.yaml"] = &fstest.MapFile{Data: []byte("kind: Secret\nmetadata: {name: a}")}
	dir := save()
	_, err = ReadPath(dir)
	for _, name := range []string{"x.yaml", "y.yaml"} {
		if err == nil || !strings.Contains(err.Error(), filepath.Join(dir, name)) {
			t.Errorf("got %v, want a fault in %s", err, name)
		}
	}
}

func TestReadDirectoryFollowsLinksOnce(t *testing.T) {
	t.Chdir(expect.Files(t, t.TempDir(), map[string]string{"top/a.yaml": asYAML("a"), "other/b.yaml": asYAML("b")}))
	for link, target := range map[string]string{"top/more": "../other", "top/same": "../other", "other/back": "../top"} {
		expect.OK(t, os.Symlink(target, link))
	}
	objects, err := ReadPath("top")
	expect.OK(t, err)
	expect.Equal(t, "the objects", filepath.ToSlash(places(objects)), "Secret/a@top/a.yaml:1 Secret/b@top/more/b.yaml:1")

	expect.OK(t, os.Symlink("../gone", "top/crds"))
	_, err = ReadPath("top")
	expect.Error(t, err, "crds: a link to nothing")
}
