package crdcheck

import (
	"context"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/bundle"
)

func TestPaths(t *testing.T) {
	inDir(t, map[string]string{
		"old.yaml":                         "\ufeff" + strings.ReplaceAll(widget+"---\n"+widgetCRD("a", "b"), "\n", "\r\n"),
		"new/bases/w.yaml":                 widgetCRD("a"),
		"new/bases/copy.yml":               widgetCRD("a"),
		"new/kustomization.yaml":           "resources: [bases/w.yaml]",
		"bundle/manifests/w.yaml":          widgetCRD("a", "b"),
		"bundle/metadata/annotations.yaml": "annotations: {}",
		"bundle/tests/other.yaml":          widgetCRD("z"),
		"patched/w.yaml":                   widgetCRD("a", "b"),
		"patched/patch.yaml":               "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.x.io}}",
		"twice/1.yaml":                     widgetCRD("a"),
		"twice/2.yaml":                     widgetCRD("b"),
		"unstored.yaml":                    strings.Replace(widgetCRD("a"), "storage: true", "storage: false", 1),
		"sample.yaml":                      widget,
	})
	expect.Equal(t, "the output", check(t, Options{}, "old.yaml", "new"), fieldGone)
	expect.Equal(t, "the output", check(t, Options{}, "new", "old.yaml"), "")
	expect.Equal(t, "the output", check(t, Options{Stdin: strings.NewReader(widgetCRD("a"))}, "bundle", "-"), fieldGone)
	expect.Equal(t, "the output", check(t, Options{Objects: []string{"old.yaml"}}, "bundle", "old.yaml", "new", "new/bases"), "# old.yaml -> new\n"+fieldGone+objectLoses)
	expect.Contains(t, check(t, Options{}, "old.yaml", "patched"), "patched/patch.yaml:1 is a patch and is not applied")
	expect.Contains(t, check(t, Options{}, "old.yaml", "sample.yaml"), "sample.yaml holds no CRDs", "[crd-removed]")

	expect.Contains(t, check(t, Options{}, "sample.yaml", "new"), "error: sample.yaml holds no CRDs")
	expect.Contains(t, check(t, Options{}, "nowhere", "v9:crds"), "error: nowhere does not exist", `"v9" is not a git revision here`)
	expect.Contains(t, check(t, Options{}, "twice", "unstored.yaml"), "2.yaml:1: widgets.x.io differs from its copy at twice", "unstored.yaml:1: the CRD needs exactly one")
	expect.Contains(t, check(t, Options{Objects: []string{"new"}}, "old.yaml", "new"), "error: --objects: new holds no object of these CRDs")

	image := Options{OpenBundle: func(_ context.Context, name string) (*bundle.Bundle, error) {
		fields := map[string][]string{"quay.io/x/bundle:1": {"a", "b"}, "x/bundle": {"a"}}[name]
		b := &bundle.Bundle{CRDs: []*definition{{}}}
		return b, yaml.Unmarshal([]byte(widgetCRD(fields...)), b.CRDs[0])
	}}
	expect.Equal(t, "the output", check(t, image, "quay.io/x/bundle:1", "bundle:x/bundle"), fieldGone)
}
