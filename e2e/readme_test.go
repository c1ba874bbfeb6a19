//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// shellBlocks returns the sh code blocks of a Markdown file, set to the rig's port.
func (r *rig) shellBlocks(t *testing.T, path string) (blocks []string) {
	t.Helper()
	for _, match := range shellBlock.FindAllStringSubmatch(string(must(os.ReadFile(path))(t)), -1) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "localhost:5001", r.host))
	}
	return blocks
}

func TestReadmeReachesARunningPod(t *testing.T) {
	full(t)
	bin := t.TempDir()
	r := newRig(t)
	c := r.reserveCluster(t.Cleanup)
	t.Cleanup(func() { r.quietly(suite.engine, "rmi", "hello:dev") })
	// The only kreg on PATH is the one that the README installs.
	shell := r.in(repoPath(t)).with("KIND_CLUSTER_NAME="+c.name, "GOBIN="+bin, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	expect.Contains(t, shell.withDocker(t).run(t, "sh", "-ec", r.shellBlocks(t, repoPath(t, "README.md"))[0]), "hello from a pod")
}

func TestQuickstartRunsAsWritten(t *testing.T) {
	c := shared(t)
	dir := repoPath(t, "examples", "quickstart")
	t.Cleanup(func() { c.quietly(suite.engine, "rmi", "hello:dev", c.host+"/hello:dev") })
	script := strings.Join(c.shellBlocks(t, filepath.Join(dir, "README.md")), "")
	if onPodman() {
		script = strings.ReplaceAll(script, "docker push", "docker push --tls-verify=false")
	}
	output := c.in(dir).with("KIND_CLUSTER_NAME="+c.name).withDocker(t).run(t, "sh", "-ec", script)
	if strings.Count(output, "hello from a pod") < 3 {
		t.Errorf("want three greetings in:\n%s", output)
	}
}
