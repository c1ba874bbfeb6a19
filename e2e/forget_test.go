//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestNodesForgetATagThatMoves(t *testing.T) {
	c := shared(t)
	const name, other = "quay.io/t/moving:1", "quay.io/t/moving:other"
	quay := c.mapUpstream(t, "quay.io")
	t.Cleanup(func() { c.kreg(t, "rm", "--ignore-missing", name) })
	move := func(message string) { quay.put(t, "t/moving:1", workload(t, message)) }
	// forgets runs commands on a node that has the tag, and reports whether it is gone.
	forgets := func(commands ...string) bool {
		t.Helper()
		c.pullOnWorker(t, name)
		for _, command := range commands {
			c.kreg(t, strings.Fields(command)...)
		}
		return !slices.Contains(strings.Fields(c.run(t, suite.engine, "exec", c.worker(), "ctr", "--namespace=k8s.io", "images", "ls", "-q")), name)
	}
	mustForget := func(commands ...string) {
		t.Helper()
		if !forgets(commands...) {
			t.Errorf("the node still has the tag after %q", commands)
		}
	}
	move("first")
	quay.put(t, "t/moving:other", workload(t, "other"))
	if forgets("report --reset", "pull "+name) {
		t.Error("the node forgot a tag that did not move")
	}

	move("second")
	mustForget("pull " + name)
	mustForget("retag "+other+" "+name, "export stand-in.tar "+name)
	mustForget("rm " + name)
	mustForget("import stand-in.tar")
	c.kreg(t, "rm", name)

	mustForget("lock")
	move("third")
	mustForget("lock --update " + name)
	c.write(t, "other/kreg.yaml", "version: 1\n")
	mustForget("up --takeover --project other")
	c.kreg(t, "up", "--takeover")
	mustForget("report --reset", "pull "+other, "lock --tidy")
}
