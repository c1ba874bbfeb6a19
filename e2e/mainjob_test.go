//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestMainJob(t *testing.T) {
	t.Run("current containerd", func(t *testing.T) {
		c := shared(t)
		pushAndRun(t, c)
		surviveOutage(t, c, func() *kindCluster {
			if testing.Short() {
				return c
			}
			return c.createCluster(t)
		})
	})
	t.Run("containerd 1.6", func(t *testing.T) {
		if testing.Short() {
			t.Skip("needs clusters of its own")
		}
		image := suite.oldNodeImage
		if image == "" {
			t.Fatal("KREG_E2E_OLD_NODE_IMAGE is not set")
		}
		r := newRig(t)
		c := r.createCluster(t, "--workers", "1", "--image", image)
		expect.Contains(t, r.run(t, suite.engine, "exec", c.worker(), "containerd", "--version"), "1.6.")
		pushAndRun(t, c)
		surviveOutage(t, c, func() *kindCluster {
			c.delete(t)
			// This containerd has no config_path until attach gives it one.
			plain := r.plainCluster(t, image)
			r.kreg(t, "cluster", "attach", "--name", plain.name)
			plain.says(t, pod{image: r.host + "/app:1"}, "pushed")
			return plain
		})
	})
}

// pushAndRun pushes with the engine, and runs the image by each name that it has.
func pushAndRun(t *testing.T, c *kindCluster) {
	name := c.host + "/app:1"
	c.toEngine(t, name, workload(t, "pushed"))
	if onPodman() {
		c.run(t, "podman", "push", "--tls-verify=false", name)
	} else {
		c.run(t, "docker", "push", name)
	}
	digest := must(client.Local(c.port).Stored("app").Resolve(t.Context(), "1"))(t)

	c.says(t, pod{image: name}, "pushed")
	expect.Contains(t, c.says(t, pod{image: c.host + "/app@" + digest, node: c.controlPlane()}, "pushed").imageID, digest)
	c.says(t, pod{image: strings.Replace(name, "localhost", c.container, 1)}, "pushed")
}

// surviveOutage runs upstream images, and then again on a new cluster with the
// upstream gone and the registry restarted.
func surviveOutage(t *testing.T, c *kindCluster, newCluster func() *kindCluster) {
	quay := c.mapUpstream(t, "quay.io")
	tagged, untagged := workload(t, "from quay"), workload(t, "by digest")
	quay.put(t, "t/app:1", tagged)
	quay.put(t, "t/app:other", untagged)
	quay.reset(t)

	byTag := pod{image: "quay.io/t/app:1", policy: corev1.PullAlways}
	byDigest := pod{image: "quay.io/t/app@" + digestOf(t, untagged)}
	c.says(t, byTag, "from quay")
	c.says(t, pod{image: byTag.image, node: c.controlPlane()}, "from quay")
	c.says(t, byDigest, "by digest")
	c.awaitFills(t)
	top := must(tagged.Manifest())(t).Layers[1].Digest.String()
	if n := quay.count(t, http.MethodGet, top); n != 1 {
		t.Errorf("two nodes made the upstream send a layer %d times", n)
	}

	quay.stop(t)
	c.kreg(t, "down")
	c.kreg(t, "up")
	fresh := newCluster()
	fresh.says(t, byTag, "from quay")
	expect.Contains(t, fresh.says(t, byDigest, "by digest").imageID, digestOf(t, untagged))

	// Offline, the node must not try the real registry, so the error is kreg's 404.
	c.kreg(t, "up", "--offline")
	fresh.says(t, byTag, "from quay")
	expect.Contains(t, fresh.tryPod(t, pod{image: "quay.io/t/app:never"}).pullError, "not found")
	expect.Contains(t, c.kreg(t, "logs"), "quay.io/t/app:never")
}
