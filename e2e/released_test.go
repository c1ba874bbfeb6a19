//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestWhatTheFirstReleaseLeftStillWorks(t *testing.T) {
	released := os.Getenv("KREG_E2E_RELEASED")
	if _, err := os.Stat(released); err != nil {
		expect.Lacking(t, "the first release's binary; run `make released`")
	}
	const name = "quay.io/t/app:1"
	r := newRig(t)
	quay := r.startUpstream(t, mockregistry.Options{})
	quay.put(t, "t/app:1", workload(t, "pinned"))
	quay.put(t, "t/other:1", workload(t, "through the mirror"))
	r.write(t, "kreg.yaml", fmt.Sprintf("version: 1\nupstreams:\n  quay.io: %s\n", quay.url))
	c := r.reserveCluster(t.Cleanup)
	r.run(t, released, "cluster", "create", "--name", c.name)
	r.run(t, released, "pull", name)
	r.run(t, released, "lock")
	quay.put(t, "t/app:1", workload(t, "moved"))
	c.awaitReady(t)

	// The upgrade is made from another project, whose pins the cluster must not get.
	other := r.in(t.TempDir())
	other.write(t, "kreg.yaml", "version: 1\n")
	other.kreg(t, "up")
	expect.Contains(t, other.kreg(t, "status"), c.name+" (of "+r.dir+")")
	c.says(t, pod{image: name, policy: corev1.PullAlways}, "pinned")

	r.kreg(t, "up")
	c.says(t, pod{image: name, policy: corev1.PullAlways}, "pinned")
	c.says(t, pod{image: "quay.io/t/other:1"}, "through the mirror")
	expect.Contains(t, r.kreg(t, "report", "--cluster", c.name), name, "quay.io/t/other:1")
}
