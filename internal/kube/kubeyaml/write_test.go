package kubeyaml

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"
)

func awkwardText() *rapid.Generator[string] {
	pieces := rapid.OneOf(rapid.SampledFrom([]string{
		"yes", "N", "null", "~", "1", "0x", "0o", "0b", "e", ".", "inf", "_", "-", "--", "---", "...", ":", "#", " ", "\n", "\n", "\r", "\t",
		"'", `"`, `\`, "<<", "=", "|", "[", "&", "*", "2020-01-02", "T03:04:05Z", "\u0085", "\u2028", "\ufeff", "é", "word", strings.Repeat("k", 600),
	}), rapid.StringN(1, 1, -1))
	return rapid.Map(rapid.SliceOfN(pieces, 0, 6), func(s []string) string { return strings.Join(s, "") })
}

func jsonValue(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		awkwardText().AsAny(),
		rapid.SampledFrom([]any{nil, true, int64(-7), int64(1 << 62), 0.5, 1e-9, 1e25}),
	}
	if depth > 0 {
		choices = append(choices, rapid.SliceOfN(jsonValue(depth-1), 0, 3).AsAny(), rapid.MapOfN(awkwardText(), jsonValue(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

func TestWrittenValuesReadBack(t *testing.T) {
	objects := rapid.MapOfN(awkwardText(), jsonValue(3), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		want := objects.Draw(t, "object")
		data, err := Marshal(&unstructured.Unstructured{Object: want})
		if err != nil {
			t.Fatal(err)
		}
		var kubectls map[string]any
		if err := kyaml.Unmarshal(data, &kubectls); err != nil {
			t.Fatalf("%v in\n%s", err, data)
		}
		ours, err := Documents(data, "f")
		if err != nil {
			t.Fatalf("%v in\n%s", err, data)
		}
		if diff := cmp.Diff(want, kubectls) + cmp.Diff(any(want), ours[0].Value); diff != "" {
			t.Fatalf("%s in\n%s", diff, data)
		}
	})
}

func named(kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

func TestWrite(t *testing.T) {
	object := named("ConfigMap", "", "a")
	object.Object["data"] = []any{"500m", "1.10", "--flag=a", "two\nlines\n", map[string]any{"b": []any{}, "a": true}}
	var out bytes.Buffer
	if err := Write(&out, []*unstructured.Unstructured{object}); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(`---
apiVersion: v1
data:
- 500m
- "1.10"
- --flag=a
- |
  two
  lines
- a: true
  b: []
kind: ConfigMap
metadata:
  name: a
`, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestWriteDirReplacesOnlyItsOwnFiles(t *testing.T) {
	dir := t.TempDir()
	mine := filepath.Join(dir, "mine.secret.yaml")
	if err := os.WriteFile(mine, []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := WriteDir(dir, []*unstructured.Unstructured{named("Role", "a", "old")}); err != nil {
		t.Fatal(err)
	}
	if _, err := WriteDir(dir, []*unstructured.Unstructured{named("Role", "a", "../x:y"), named("Role", "b", "../x:y"), named("Secret", "a", "key")}); err != nil {
		t.Fatal(err)
	}
	if _, err := WriteDir(dir, []*unstructured.Unstructured{named("Secret", "a", "mine")}); err == nil || !strings.Contains(err.Error(), "not written by kreg") {
		t.Errorf("got %v, want a refusal", err)
	}

	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if diff := cmp.Diff([]string{"b_x-y.role.yaml", "key.secret.yaml", "kustomization.yaml", "mine.secret.yaml", "x-y.role.yaml"}, names); diff != "" {
		t.Error(diff)
	}
	if info, err := os.Stat(filepath.Join(dir, "key.secret.yaml")); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the Secret's file is %v, %v", info, err)
	}

	if err := os.WriteFile(filepath.Join(dir, kustomizationFile), []byte("resources: [mine.secret.yaml]"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := WriteDir(dir, nil); err == nil {
		t.Error("a user's kustomization was replaced")
	}
	if data, _ := os.ReadFile(mine); string(data) != "mine" {
		t.Errorf("the user's file holds %q", data)
	}
}
