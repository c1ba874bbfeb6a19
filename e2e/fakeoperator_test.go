//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestFakeOperatorRunsRestrictedAndStamps(t *testing.T) {
	c, name := shared(t), unique()
	got := c.try(t, "fake-operator", "create", "--name", name, "--versions", "0.7.0")
	c.kubectl(t, "create", "namespace", name)
	c.kubectl(t, "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")

	// The test does what the command's output tells a user to do.
	var install, sample string
	for line := range strings.Lines(got.stderr) {
		if strings.Contains(line, "kreg bundle convert") {
			install = strings.TrimSpace(line)
		} else if strings.Contains(line, "echo") {
			sample = line
		}
	}
	if got.code != 0 || install == "" || sample == "" {
		t.Fatalf("want instructions, got %+v", got)
	}
	c.run(t, "sh", "-c", install)
	t.Cleanup(func() {
		c.run(t, "sh", "-c", strings.Replace(install, "apply --server-side", "delete --wait=false", 1))
	})
	c.kubectl(t, "wait", "-n", name, "--for=condition=Available", "deployment/"+name, "--timeout=4m")
	c.run(t, "sh", "-c", sample)
	c.kubectl(t, "wait", "-n", name, "--for=jsonpath={.status.operatorVersion}=0.7.0", "widgets."+name+".example.com/sample", "--timeout=4m")

	// A pod that ignored SIGTERM would outlast this wait.
	c.kubectl(t, "delete", "-n", name, "pods", "--all", "--grace-period=3600", "--timeout=4m")
}

func TestFakeOperatorExample(t *testing.T) {
	full(t)
	expect.Programs(t, "make")
	c := newRig(t).reserveCluster(t.Cleanup)
	example := c.in(repoPath(t, "examples", "fake-operator"))
	for _, step := range []struct{ target, version string }{{"kind-bootstrap-cluster-dev", "0.1.0"}, {"deploy", "0.2.0"}} {
		example.run(t, "make", step.target, "CLUSTER="+c.name, "VERSION="+step.version)
		stamp := c.kubectl(t, "get", "-n", "fake-operator", "widgets/sample", "-o", "jsonpath={.status.operatorVersion}")
		expect.Contains(t, stamp, step.version)
	}
}
