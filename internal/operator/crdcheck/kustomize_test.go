package crdcheck

import (
	"bytes"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// kubebuilderProject has a v2 without v1's field b, and a kustomization that adds the webhook for it.
func kubebuilderProject() map[string]string {
	_, v2, _ := strings.Cut(strings.ReplaceAll(widgetCRD("a"), "name: v1", "name: v2"), "  versions:\n")
	return map[string]string{
		"old.yaml":                      widgetCRD("a", "b"),
		"config/crd/bases/w.yaml":       strings.Replace(widgetCRD("a", "b"), "storage: true", "storage: false", 1) + v2,
		"config/crd/kustomization.yaml": "resources: [bases/w.yaml]\npatches: [{path: patches/webhook.yaml}]",
		"config/crd/patches/webhook.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.x.io},
spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: s, namespace: ns}}}}}}`,
		"config/default/kustomization.yaml": "resources: [../crd]",
	}
}

func TestKustomizations(t *testing.T) {
	expect.Programs(t, "kustomize", "git")
	inDir(t, kubebuilderProject())
	run(t, "git", "init")
	run(t, "git", "add", ".")
	run(t, "git", "-c", "user.name=kreg", "-c", "user.email=kreg@example.com", "commit", "-m", "first")
	run(t, "git", "tag", "v1.0.0")

	for _, built := range []string{"config/crd", "config/crd/kustomization.yaml", "config/default", "latest:config/default"} {
		got := check(t, Options{}, "old.yaml", built)
		expect.Contains(t, got, "now depends on a conversion webhook")
		expect.Equal(t, "breaking findings in:\n"+got, strings.Count(got, "breaking:"), 0)
	}
	for bases, dir := range map[string]string{"config/crd/bases": "config/crd", "config/crd/bases/w.yaml": "config/crd", "v1.0.0:config/crd/bases": "v1.0.0:config/crd"} {
		expect.Contains(t, check(t, Options{}, "old.yaml", bases), "the kustomization in "+dir+" adds a conversion webhook", "breaking:")
	}

	var annotations bytes.Buffer
	result := expect.Must(Run(t.Context(), Options{Releases: []string{"old.yaml", "config/default"}, Log: expect.Silence()}))
	result.WriteGitHub(&annotations, "")
	expect.Contains(t, annotations.String(), "file=config/crd/bases/w.yaml,line=1,")

	expect.Files(t, ".", map[string]string{"config/crd/bases/t.yaml": crdOf("Thing", "x.io", "a")})
	expect.Contains(t, check(t, Options{}, "old.yaml", "config/crd"), "leaves out things.x.io")
}

func TestAKustomizationWithNoProgramToBuildIt(t *testing.T) {
	inDir(t, kubebuilderProject())
	t.Setenv("PATH", t.TempDir())
	expect.Contains(t, check(t, Options{}, "old.yaml", "config/crd"), "neither kustomize nor kubectl", "[field-removed]")
}
