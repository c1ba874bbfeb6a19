package crdcheck

import (
	"os"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestGitRevisions(t *testing.T) {
	expect.Programs(t, "git")
	inDir(t, map[string]string{"config/crd/w.yaml": widgetCRD("a", "b"), "config/bad.yaml": "a: b: c", ".gitattributes": "config export-ignore"})
	linked := os.Symlink("config/crd", "linked") == nil
	run(t, "git", "init")
	run(t, "git", "add", ".")
	run(t, "git", "-c", "user.name=kreg", "-c", "user.email=kreg@example.com", "commit", "-m", "first")
	run(t, "git", "tag", "v1.0")
	expect.Files(t, ".", map[string]string{"config/crd/w.yaml": widgetCRD("a")})
	before := run(t, "git", "status", "--porcelain")

	t.Chdir("config")
	for _, old := range []string{"v1.0:config/crd", "HEAD:config/crd/", "git:v1.0:config/crd/w.yaml", "v1.0:./crd"} {
		expect.Equal(t, "the output", check(t, Options{}, old, "crd"), fieldGone)
	}
	if linked {
		expect.Equal(t, "the output", check(t, Options{}, "v1.0:linked", "crd"), fieldGone)
	}
	expect.Contains(t, check(t, Options{}, "v1.0:crd", "crd"), "error: v1.0:crd: no such path at that revision")
	expect.Contains(t, check(t, Options{}, "v1.0:config", "crd"), "error: v1.0:config/bad.yaml", "invalid YAML")
	expect.Contains(t, check(t, Options{}, "git:--all:config", "crd"), `"--all" is not a git revision`)
	expect.Equal(t, "the output", run(t, "git", "status", "--porcelain"), before)
}
