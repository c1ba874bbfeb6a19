package kustomize

import (
	"path/filepath"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestRemoteBase(t *testing.T) {
	dir := expect.Files(t, t.TempDir(), map[string]string{
		"local/kustomization.yaml":  "resources: [sub/a.yaml, ../local]\npatches: [{patch: '[]'}]",
		"local/sub/a.yaml":          "",
		"overlay/kustomization.yml": "resources: [../local]\ncomponents: [../remote]",
		"remote/Kustomization":      "resources: ['github.com/org/r/config?ref=v1']",
	})
	for name, want := range map[string]string{"local": "", "overlay": "github.com/org/r/config?ref=v1"} {
		expect.Equal(t, name, remoteBase(filepath.Join(dir, name)), want)
	}
}
