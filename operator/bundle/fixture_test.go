package bundle_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/bundle"
)

const (
	csvFile = "manifests/csv.yaml"
	crdFile = "manifests/crd.yaml"
)

// edit changes the files of testdata/widgets.
type edit func(*testing.T, fstest.MapFS)

func write(name, content string) edit {
	return func(_ *testing.T, files fstest.MapFS) { files[name] = &fstest.MapFile{Data: []byte(content)} }
}

func remove(name string) edit {
	return func(_ *testing.T, files fstest.MapFS) { delete(files, name) }
}

func replace(name, old, replacement string) edit {
	return func(t *testing.T, files fstest.MapFS) {
		t.Helper()
		text := string(files[name].Data)
		if !strings.Contains(text, old) {
			t.Fatalf("%s lacks %q", name, old)
		}
		write(name, strings.ReplaceAll(text, old, replacement))(t, files)
	}
}

func inPod(field string) edit {
	return replace(csvFile, "              containers:\n", "              "+field+"\n              containers:\n")
}

func inContainer(field string) edit {
	return replace(csvFile, "- name: manager\n", "- name: manager\n                "+field+"\n")
}

func inSpec(field string) edit {
	return replace(csvFile, "  displayName: Widgets\n", "  displayName: Widgets\n  "+field+"\n")
}

func webhook(definition string) edit {
	return replace(csvFile, "  webhookdefinitions:\n", "  webhookdefinitions:\n  - "+definition+"\n")
}

func without(modes ...string) edit {
	return func(t *testing.T, files fstest.MapFS) {
		for _, mode := range modes {
			replace(csvFile, mode+", supported: true", mode+", supported: false")(t, files)
		}
	}
}

func conversionWebhook(t *testing.T, files fstest.MapFS) {
	without("OwnNamespace", "SingleNamespace", "MultiNamespace")(t, files)
	webhook("{type: ConversionWebhook, generateName: c, deploymentName: widgets, targetPort: 9443, webhookPath: /convert, "+
		"admissionReviewVersions: [v1], conversionCRDs: [widgets.example.com]}")(t, files)
}

func widgetFiles(t *testing.T, edits ...edit) fstest.MapFS {
	t.Helper()
	files, dir := fstest.MapFS{}, os.DirFS("testdata/widgets")
	names, err := fs.Glob(dir, "*/*")
	expect.OK(t, err)
	for _, name := range names {
		data, err := fs.ReadFile(dir, name)
		expect.OK(t, err)
		files[name] = &fstest.MapFile{Data: data}
	}
	for _, e := range edits {
		e(t, files)
	}
	return files
}

func widgets(t *testing.T, edits ...edit) *bundle.Bundle {
	t.Helper()
	b, err := bundle.FromFS(widgetFiles(t, edits...))
	expect.OK(t, err)
	return b
}

// convert installs in the namespace "op".
func convert(t *testing.T, opts bundle.Options, edits ...edit) *bundle.Result {
	t.Helper()
	opts.Namespace = "op"
	result, err := bundle.Convert(widgets(t, edits...), opts)
	expect.OK(t, err)
	return result
}

func all[T any](t *testing.T, result *bundle.Result, kind string) []T {
	t.Helper()
	var found []T
	for _, object := range result.Objects {
		if object.GetKind() == kind {
			var typed T
			expect.OK(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
			found = append(found, typed)
		}
	}
	return found
}

func only[T any](t *testing.T, result *bundle.Result, kind string) T {
	t.Helper()
	found := all[T](t, result, kind)
	if len(found) != 1 {
		t.Fatalf("got %d objects of kind %s, want 1", len(found), kind)
	}
	return found[0]
}

func pod(t *testing.T, result *bundle.Result) corev1.PodTemplateSpec {
	t.Helper()
	return only[appsv1.Deployment](t, result, "Deployment").Spec.Template
}

func config(t *testing.T, text string) *v1alpha1.SubscriptionConfig {
	return new(fromYAML[v1alpha1.SubscriptionConfig](t, text))
}

func fromYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	expect.OK(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

// equalYAML compares with a value written in YAML.
func equalYAML[T any](t *testing.T, got T, want string) {
	t.Helper()
	expect.Equal(t, "the value", got, fromYAML[T](t, want))
}

func wantWarning(t *testing.T, result *bundle.Result, want string) {
	t.Helper()
	if got := strings.Join(result.Warnings, "\n"); strings.Count(got, want) != 1 {
		t.Errorf("want %q once in the warnings:\n%s", want, got)
	}
}
