package bundle_test

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/testing/corpus"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/bundle"
)

func load(t testing.TB, dir string) *bundle.Bundle {
	t.Helper()
	b, err := bundle.FromFS(os.DirFS(dir))
	expect.OK(t, err)
	return b
}

// TestMatchesOLMv1 compares with what operator-controller rendered, allowing for
// the differences in docs/bundle-conversion.md and no others.
func TestMatchesOLMv1(t *testing.T) {
	for _, file := range corpus.Glob(t, "reference-renders/*/case.yaml") {
		dir := filepath.Dir(file)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			text, err := os.ReadFile(file)
			expect.OK(t, err)
			tc := fromYAML[struct {
				Bundle, InstallNamespace string
				TargetNamespaces         []string
				CertificateProvider      bundle.CertProvider
				DeploymentConfig         *v1alpha1.SubscriptionConfig
				ExpectedOmitsCRDs        bool
			}](t, string(text))
			input := filepath.Join(dir, tc.Bundle)
			result, err := bundle.Convert(load(t, input), bundle.Options{
				Namespace: tc.InstallNamespace, TargetNamespaces: tc.TargetNamespaces, Certs: tc.CertificateProvider, Config: tc.DeploymentConfig,
			})
			expect.OK(t, err)

			expected, err := kubeyaml.ReadPath(filepath.Join(dir, "expected"))
			expect.OK(t, err)
			if len(expected) == 0 {
				t.Fatal("no expected objects")
			}
			if tc.ExpectedOmitsCRDs {
				shipped, err := kubeyaml.ReadPath(filepath.Join(input, "manifests"))
				expect.OK(t, err)
				expected = append(expected, slices.DeleteFunc(shipped, func(o kubeyaml.Object) bool { return o.GetKind() != "CustomResourceDefinition" })...)
			}
			for _, want := range expected {
				i := slices.IndexFunc(result.Objects, func(o *unstructured.Unstructured) bool {
					return o.GetKind() == want.GetKind() && o.GetName() == want.GetName()
				})
				if i < 0 {
					t.Errorf("%s %s is missing", want.GetKind(), want.GetName())
					continue
				}
				expect.Equal(t, "the object", withoutAdditions(result.Objects[i]), withoutOmissions(want.Unstructured))
			}
		})
	}
}

func withoutAdditions(ours *unstructured.Unstructured) map[string]any {
	unstructured.RemoveNestedField(ours.Object, "metadata", "labels", bundle.PackageLabel)
	unstructured.RemoveNestedField(ours.Object, "metadata", "labels", bundle.NamespaceLabel)
	if len(ours.GetLabels()) == 0 {
		ours.SetLabels(nil)
	}
	value, _, _ := unstructured.NestedFieldNoCopy(ours.Object, "spec", "template", "spec", "containers")
	containers, _ := value.([]any)
	for _, item := range containers {
		container := item.(map[string]any)
		env := slices.DeleteFunc(container["env"].([]any), func(v any) bool { return v.(map[string]any)["name"] == "OPERATOR_CONDITION_NAME" })
		if container["env"] = env; len(env) == 0 {
			delete(container, "env")
		}
	}
	return ours.Object
}

func withoutOmissions(theirs *unstructured.Unstructured) map[string]any {
	delete(theirs.Object, "status")
	unstructured.RemoveNestedField(theirs.Object, "metadata", "creationTimestamp")
	if strings.HasSuffix(theirs.GetKind(), "WebhookConfiguration") {
		theirs.SetNamespace("")
	}
	return theirs.Object
}

func TestPublishedBundles(t *testing.T) {
	for name, dir := range corpus.Bundles(t) {
		t.Run(name, func(t *testing.T) {
			b := load(t, dir)
			expect.OK(t, b.Validate().Err())
			image, err := b.Image()
			expect.OK(t, err)
			rebuilt, err := bundle.FromImage(image)
			expect.OK(t, err)

			for mode, targets := range corpus.Modes(b.CSV, "op") {
				opts := bundle.Options{Namespace: "op", TargetNamespaces: targets, Certs: bundle.CertManager}
				fromDir, err := bundle.Convert(b, opts)
				expect.OK(t, err)
				fromImage, err := bundle.Convert(rebuilt, opts)
				expect.OK(t, err)
				if !reflect.DeepEqual(fromDir.Objects, fromImage.Objects) {
					t.Errorf("%s: the image converts differently from the directory", mode)
				}
			}
		})
	}
}

// BenchmarkConvert reads, converts and prints each published bundle. The peer
// only reads its files and prints them again with Kubernetes' YAML library.
func BenchmarkConvert(b *testing.B) {
	for name, dir := range corpus.Bundles(b) {
		b.Run(name+"/kreg", func(b *testing.B) {
			for b.Loop() {
				result, err := bundle.Convert(load(b, dir), bundle.Options{Namespace: "op"})
				expect.OK(b, err)
				expect.OK(b, kubeyaml.Write(io.Discard, result.Objects))
			}
		})
		b.Run(name+"/yaml-round-trip", func(b *testing.B) {
			files, err := filepath.Glob(filepath.Join(dir, "manifests", "*"))
			expect.OK(b, err)
			for b.Loop() {
				for _, file := range files {
					data, err := os.ReadFile(file)
					expect.OK(b, err)
					data, err = yaml.YAMLToJSON(data)
					expect.OK(b, err)
					_, err = yaml.JSONToYAML(data)
					expect.OK(b, err)
				}
			}
		})
	}
}
