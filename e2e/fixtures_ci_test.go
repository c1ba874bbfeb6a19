//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// fixturesWorkflow runs the commands of examples/fixtures-ci as a runner would.
type fixturesWorkflow struct {
	Jobs map[string]struct{ Steps []struct{ Run string } }
	// checkout and temp stand for the checkout and the artifact that jobs share.
	checkout, temp, git string
	registry            *mockUpstream
}

func noGitConfig(t *testing.T) []string {
	return []string{"GIT_CONFIG_GLOBAL=" + filepath.Join(t.TempDir(), "gitconfig"), "GIT_CONFIG_NOSYSTEM=1"}
}

// run returns what a job's steps printed and the outputs that they set.
func (w *fixturesWorkflow) run(t *testing.T, runner *rig, job string) string {
	t.Helper()
	outputs := runner.write(t, "outputs", "")
	runner = runner.in(w.checkout).with(noGitConfig(t)...).with("RUNNER_TEMP="+w.temp, "GITHUB_OUTPUT="+outputs, "KCP_GIT="+w.git)
	runner.kreg(t, "up", "--upstream", "ghcr.io="+w.registry.url, "--upstream", "docker.io="+w.registry.url)
	t.Cleanup(func() { runner.removeBuilds(t) })
	var log string
	for _, step := range w.Jobs[job].Steps {
		if step.Run != "" {
			log += runner.run(t, "bash", "-ec", "exec 2>&1\n"+step.Run) + "\n"
		}
	}
	return log + string(must(os.ReadFile(outputs))(t))
}

func TestFixturesWorkflow(t *testing.T) {
	expect.Programs(t, "git", "jq")
	c := shared(t)
	w := &fixturesWorkflow{checkout: t.TempDir(), temp: t.TempDir(), git: t.TempDir(), registry: c.startUpstream(t, mockregistry.Options{Token: true})}
	must(0, os.CopyFS(w.checkout, os.DirFS(repoPath(t, "examples", "fixtures-ci"))))(t)
	must(0, yaml.Unmarshal(must(os.ReadFile(filepath.Join(w.checkout, ".github/workflows/fixtures.yaml")))(t), w))(t)
	git := c.in(w.git).with(noGitConfig(t)...)
	git.run(t, "git", "init", "--initial-branch=release-0.30")
	git.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "--message=one")
	w.registry.put(t, "kcp-dev/kcp:"+git.run(t, "git", "rev-parse", "--short=9", "HEAD"), workload(t, "kcp"))
	w.registry.put(t, "library/busybox:1.37", workload(t, "busybox"))

	expect.Contains(t, w.run(t, newRig(t), "build"), "building ghcr.io/example/indexer:v1.50.0", "building ghcr.io/example/test-data:v1", "changed=true")

	t.Cleanup(func() {
		c.kreg(t, "up", "--online", "--upstream", "ghcr.io=", "--upstream", "docker.io=", "--takeover")
		c.kreg(t, "rm", "ghcr.io/example/indexer:v1.50.0", "ghcr.io/example/test-data:v1", "ghcr.io/kcp-dev/kcp:v0.30.999")
	})
	w.registry.reset(t)
	tested := w.run(t, c.rig, "e2e")
	if strings.Count(tested, "is up to date") != 3 || !strings.Contains(tested, "pod/fixture-3 condition met") {
		t.Errorf("want three imported fixtures to run:\n%s", tested)
	}
	if n := w.registry.count(t, "", "/v2/"); n != 0 {
		t.Errorf("the e2e job asked the registry %d times", n)
	}

	published := w.run(t, newRig(t), "publish")
	expect.Contains(t, published, "pushing ghcr.io/example/indexer:v1.50.0", "pushing ghcr.io/example/test-data:v1")
	if n := w.registry.count(t, http.MethodPut, "kcp-dev"); n != 0 {
		t.Error("the stand-in for another project's image was published")
	}

	// Later runs start with nothing, and build only what changed.
	expect.Contains(t, w.run(t, newRig(t), "build"), "fetching ghcr.io/example/indexer", "fetching ghcr.io/example/test-data", "changed=false")
	c.in(w.checkout).write(t, "fixtures/data/widgets.json", "[]")
	expect.Contains(t, w.run(t, newRig(t), "build"), "fetching ghcr.io/example/indexer", "building ghcr.io/example/test-data:v1: fixtures/data (at /data) changed", "changed=true")
}

func TestFixturesWorkflowPassesActionlint(t *testing.T) {
	expect.Programs(t, "actionlint")
	(&rig{dir: repoPath(t, "examples", "fixtures-ci")}).run(t, "actionlint", ".github/workflows/fixtures.yaml")
}
