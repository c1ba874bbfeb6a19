//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestLoad(t *testing.T) {
	c := shared(t)
	name := unique() + ":dev"
	t.Cleanup(func() { c.kreg(t, "rm", name) })
	c.toEngine(t, name, workload(t, "first"))
	byDigest := c.kreg(t, "load", name)
	c.says(t, pod{image: name, policy: corev1.PullAlways}, "first")
	c.says(t, pod{image: c.host + "/" + name, policy: corev1.PullAlways}, "first")

	// The node has the tag, and would not ask again if it had not been told.
	c.run(t, suite.engine, "rmi", name)
	must(0, must(connectEngine())(t).LoadImage(t.Context(), name, workload(t, "rebuilt")))(t)
	rebuilt := c.try(t, "load", name, "--verbose")
	t.Log(rebuilt.stderr)
	c.says(t, pod{image: name}, "rebuilt")
	c.says(t, pod{image: byDigest, node: c.controlPlane()}, "first")

	// An empty registry gets the same digest whichever way the image is read.
	c.run(t, suite.engine, "save", "-o", "saved.tar", name)
	for _, source := range []string{name, "saved.tar"} {
		fresh := newRig(t).in(c.dir).with("KREG_ALWAYS_SAVE=1")
		if got := fresh.kreg(t, "load", source); got != strings.TrimSpace(rebuilt.stdout) {
			t.Errorf("loading %s gave %s, want %s", source, got, rebuilt.stdout)
		}
	}
}
