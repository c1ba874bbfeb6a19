//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestAnotherProjectLeavesAClustersPins(t *testing.T) {
	c := shared(t)
	first, second := c.in(t.TempDir()), c.in(t.TempDir())
	first.write(t, "kreg.lock", "version: 1\nimages:\n  - quay.io/t/pinned:1@sha256:"+strings.Repeat("a", 64)+"\n")
	second.write(t, "kreg.yaml", "version: 1\n")
	fallsBack := func() bool {
		return !strings.Contains(c.run(t, suite.engine, "exec", c.worker(), "cat", "/etc/containerd/certs.d/_default/hosts.toml"), "server =")
	}

	first.kreg(t, "up")
	if fallsBack() {
		t.Error("nodes fall back although there are pins")
	}
	second.kreg(t, "up")
	expect.Contains(t, second.kreg(t, "status"), c.name+" (of "+first.dir+")")
	if fallsBack() {
		t.Error("another project took the nodes' pins away")
	}
	second.kreg(t, "up", "--takeover")
	if !fallsBack() {
		t.Error("nodes do not fall back although the pins are gone")
	}
}

func TestTwoProjectsSideBySide(t *testing.T) {
	const name = "quay.io/t/side-by-side:1"
	first := shared(t)
	second := first.in(t.TempDir())
	quay := first.mapUpstream(t, "quay.io")
	pin := func(r *rig, message string) string {
		image := workload(t, message)
		quay.put(t, "t/side-by-side:1", image)
		r.write(t, "kreg.lock", "version: 1\nimages:\n  - "+name+"@"+digestOf(t, image)+"\n")
		r.kreg(t, "pull")
		return digestOf(t, image)
	}
	older, newer := pin(first.rig, "older"), pin(second, "newer")
	quay.put(t, "t/side-by-side:1", workload(t, "moved"))
	first.kreg(t, "report", "--reset")
	other := second.createCluster(t)

	t.Run("at once", func(t *testing.T) {
		for message, c := range map[string]*kindCluster{"older": first, "newer": other} {
			t.Run(message, func(t *testing.T) {
				t.Parallel()
				c.kreg(t, "up")
				c.says(t, pod{image: name, policy: corev1.PullAlways}, message)
			})
		}
	})
	for c, digests := range map[*kindCluster][2]string{first: {older, newer}, other: {newer, older}} {
		report := c.kreg(t, "report", "--check")
		expect.Contains(t, report, digests[0], c.name)
		if strings.Contains(report, digests[1]) {
			t.Errorf("the report of %s has the other project's image:\n%s", c.name, report)
		}
	}

	// A changed lock reaches its own cluster with the next command, whichever that is.
	first.write(t, "kreg.lock", "version: 1\nimages:\n  - "+name+"@"+newer+"\n")
	expect.Contains(t, first.fails(t, "report", "--check"), "kreg.lock now pins "+newer)
	first.says(t, pod{image: name}, "newer")
}
