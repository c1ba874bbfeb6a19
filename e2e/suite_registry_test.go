//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// ownRegistryConfig takes the folder of hosts.toml files, and the registry's port and container.
const ownRegistryConfig = `kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri"]
    max_container_log_line_size = 12345
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."localhost:%[2]d"]
    endpoint = ["http://%[3]s:5000"]
nodes:
- role: control-plane
- role: worker
  extraMounts: [{hostPath: %[1]q, containerPath: /etc/containerd/certs.d}]
`

// TestSuiteWithItsOwnRegistry does as kind's script for a local registry once did, on containerd 1.6.
func TestSuiteWithItsOwnRegistry(t *testing.T) {
	full(t)
	r := newRig(t).withKindProvider()
	quay := r.mapUpstream(t, "quay.io")
	quay.put(t, "t/app:1", workload(t, "from the upstream"))
	registry, port := unique(), freePort(t)
	image := "localhost/" + registry + ":1"
	r.toEngine(t, image, workload(t, registry))
	t.Cleanup(func() { r.quietly(suite.engine, "rm", "-f", registry) })
	startRegistry := func(port int) []string {
		return []string{"run", suite.engine, "run", "-d", "--name", registry, "--network", "kind",
			"-p", fmt.Sprintf("127.0.0.1:%d:5000", port), image, "upstream", "{}"}
	}
	expect.Contains(t, r.try(t, startRegistry(r.port)...).stderr, "which kreg holds", "--port")
	r.kreg(t, startRegistry(port)...)

	hosts := filepath.Dir(filepath.Dir(r.write(t, "hosts/corp.test/hosts.toml", "server = 'https://corp.test'\n")))
	r.write(t, "kind.yaml", fmt.Sprintf(ownRegistryConfig, hosts, port, registry))
	c := r.reserveCluster(t.Cleanup)
	nodeImage := cmp.Or(suite.oldNodeImage, suite.nodeImage)
	r.kreg(t, "run", "kind", "create", "cluster", "--name", c.name, "--image", nodeImage, "--config", "kind.yaml")
	c.awaitReady(t)

	own := fmt.Sprintf("localhost:%d/own:1", port)
	push(t, own, workload(t, "from the suite's registry"))
	for _, node := range []string{c.controlPlane(), c.worker()} {
		c.says(t, pod{image: own, node: node}, "from the suite's registry")
		c.says(t, pod{image: "quay.io/t/app:1", node: node}, "from the upstream")
		expect.Contains(t, r.run(t, suite.engine, "exec", node, "cat", "/etc/containerd/config.toml"), "12345")
	}
	expect.Contains(t, r.run(t, suite.engine, "exec", c.worker(), "ls", "/etc/containerd/certs.d"), "corp.test")
	expect.Equal(t, "the mounted folder", r.run(t, "ls", hosts), "corp.test")
}
