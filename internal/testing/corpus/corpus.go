// Package corpus gives tests the published operator bundles in the folder that
// KREG_CORPUS names. They belong to their authors and are not in the repository.
package corpus

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// Glob returns the paths in the corpus that match any of the patterns, and fails
// if there are none. With no corpus the test is skipped, or in CI fails.
func Glob(t testing.TB, patterns ...string) []string {
	t.Helper()
	root := os.Getenv("KREG_CORPUS")
	if root == "" {
		expect.Lacking(t, "KREG_CORPUS is not set")
	}
	var paths []string
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.Join(root, filepath.FromSlash(pattern)))
		if err != nil {
			t.Fatal(err)
		}
		paths = append(paths, found...)
	}
	if len(paths) == 0 {
		t.Fatalf("KREG_CORPUS=%s holds no %q", root, patterns)
	}
	return paths
}

// Bundles yields the name and the directory of each bundle.
func Bundles(t testing.TB) iter.Seq2[string, string] {
	t.Helper()
	found := Glob(t, "*/*/manifests", "reference-renders/inputs/*/manifests")
	return func(yield func(string, string) bool) {
		for _, manifests := range found {
			dir := filepath.Dir(manifests)
			name := filepath.Base(filepath.Dir(dir)) + "-" + filepath.Base(dir)
			if !yield(name, dir) {
				return
			}
		}
	}
}

// Modes returns target namespaces for each install mode that a CSV supports.
func Modes(csv *v1alpha1.ClusterServiceVersion, namespace string) map[v1alpha1.InstallModeType][]string {
	modes := map[v1alpha1.InstallModeType][]string{
		v1alpha1.InstallModeTypeAllNamespaces:   {""},
		v1alpha1.InstallModeTypeOwnNamespace:    {namespace},
		v1alpha1.InstallModeTypeSingleNamespace: {namespace + "-a"},
		v1alpha1.InstallModeTypeMultiNamespace:  {namespace + "-a", namespace + "-b"},
	}
	for mode := range modes {
		if !slices.Contains(csv.Spec.InstallModes, v1alpha1.InstallMode{Type: mode, Supported: true}) {
			delete(modes, mode)
		}
	}
	return modes
}
