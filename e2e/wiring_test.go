//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/kindcfg"
)

func (c *kindCluster) hosting(t *testing.T) (hosting kindcfg.Hosting) {
	t.Helper()
	text := c.kubectl(t, "get", "-n", "kube-public", "configmap/local-registry-hosting", "-o", `jsonpath={.data.localRegistryHosting\.v1}`)
	if err := yaml.Unmarshal([]byte(text), &hosting); err != nil {
		t.Fatal(err)
	}
	return hosting
}

func TestPodsAndContainersReachTheRegistry(t *testing.T) {
	c := shared(t)
	hosting := c.hosting(t)
	if hosting.Host != c.host || hosting.HostFromContainerRuntime != c.host {
		t.Errorf("the ConfigMap has %+v, want %s", hosting, c.host)
	}
	inside := hosting.HostFromClusterNetwork

	push(t, c.host+"/from-host:1", workload(t, "one store"))
	c.toEngine(t, "localhost/pusher:1", workload(t, "pusher"))
	c.run(t, suite.engine, "run", "--rm", "--network", "kind", "localhost/pusher:1", "copy", inside+"/from-host:1", inside+"/from-container:1")
	c.says(t, pod{image: c.host + "/from-container:1"}, "one store")

	c.kubectl(t, "wait", "-n", "kube-system", "--for=condition=Available", "deployment/coredns", "--timeout=5m")
	got := c.runPod(t, pod{image: c.host + "/from-host:1", args: []string{"get", "http://" + inside + "/v2/", "http://" + inside + "/v2/from-host/manifests/1"}})
	if strings.Count(got.log, "200 OK") != 2 {
		t.Errorf("a pod got:\n%s", got.log)
	}
}

func TestWiringAgainChangesNothing(t *testing.T) {
	c := shared(t)
	push(t, c.host+"/survivor:1", workload(t, "survived"))
	containerd := func() string {
		return c.run(t, suite.engine, "exec", c.worker(), "systemctl", "show", "--property=MainPID", "containerd")
	}
	before := containerd()

	// A load balancer has kind's labels and no shell.
	balancer := c.name + "-external-load-balancer"
	c.toEngine(t, "localhost/balancer:1", workload(t, "balancer"))
	t.Cleanup(func() { c.attempt(t, suite.engine, "rm", "-f", balancer) })
	c.run(t, suite.engine, "run", "-d", "--name", balancer, "--label", "io.x-k8s.kind.cluster="+c.name, "--label", "io.x-k8s.kind.role=external-load-balancer", "localhost/balancer:1", "sleep")
	c.kreg(t, "cluster", "attach", "--name", c.name)
	c.run(t, suite.engine, "rm", "-f", balancer)

	c.kreg(t, "up")
	c.kreg(t, "cluster", "create", "--name", c.name, "--workers", "1")
	t.Cleanup(func() { c.kreg(t, "up") })
	c.run(t, suite.engine, "stop", c.container)
	c.kreg(t, "cluster", "create", "--name", c.name)
	expect.Contains(t, c.fails(t, "cluster", "create", "--name", c.name, "--workers", "3"), "exists with 2 of the 4 nodes")

	if names := c.run(t, suite.engine, "ps", "-a", "--filter", "name="+c.container, "--format", "{{.Names}} {{.Networks}}"); names != c.container+" kind" {
		t.Errorf("containers and networks: %q", names)
	}
	if after := containerd(); after != before {
		t.Errorf("containerd was restarted: %s, then %s", before, after)
	}
	c.says(t, pod{image: c.host + "/survivor:1"}, "survived")
}

func TestAttachMendsAPathOfTwoDirectories(t *testing.T) {
	c := shared(t)
	c.mapUpstream(t, "quay.io")
	t.Cleanup(func() {
		c.run(t, suite.engine, "exec", c.worker(), "rm", "-rf", "/etc/containerd/certs.d/mine.example", "/etc/docker/certs.d/mine.example")
		c.kreg(t, "cluster", "attach", "--name", c.name)
	})
	c.run(t, suite.engine, "exec", c.worker(), "sh", "-ec", `
		mkdir -p /etc/docker/certs.d/mine.example && echo '[host]' > /etc/docker/certs.d/mine.example/hosts.toml
		sed -i 's#/etc/containerd/certs.d#&:/etc/docker/certs.d#' /etc/containerd/config.toml && systemctl restart containerd`)

	c.kreg(t, "cluster", "attach", "--name", c.name)
	if config := c.run(t, suite.engine, "exec", c.worker(), "cat", "/etc/containerd/config.toml"); strings.Contains(config, "/etc/docker") {
		t.Errorf("config.toml:\n%s", config)
	}
	c.run(t, suite.engine, "exec", c.worker(), "test", "-f", "/etc/containerd/certs.d/mine.example/hosts.toml")
	push(t, c.host+"/quay.io/t/colon:1", workload(t, "stand-in"))
	t.Cleanup(func() { c.kreg(t, "rm", "quay.io/t/colon:1") })
	c.says(t, pod{image: "quay.io/t/colon:1", node: c.worker()}, "stand-in")
	expect.Contains(t, c.try(t, "up").stderr, "stand in for", "quay.io/t/colon:1")
}

func TestProxyAndLegacyMirrors(t *testing.T) {
	full(t)
	r := newRig(t)
	proxy, mirror := r.startSidecar(t, "proxy"), r.startUpstream(t, mockregistry.Options{})
	mirror.put(t, "mirrored:1", workload(t, "from the mirror"))
	// kreg's own upstream for legacy.test is dead, so only the mirror has the image.
	config := r.write(t, "kind.yaml", `kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."legacy.test"]
    endpoint = ["`+mirror.url+`"]
`)
	r.kreg(t, "up", "--upstream", "legacy.test=http://"+proxy.name+":1")
	c := r.with("HTTP_PROXY="+proxy.url, "NO_PROXY="+mirror.name+","+proxy.name).createCluster(t, "--config", config)

	push(t, r.host+"/app:1", workload(t, "not proxied"))
	c.says(t, pod{image: r.host + "/app:1"}, "not proxied")
	c.says(t, pod{image: "legacy.test/mirrored:1"}, "from the mirror")
	if log := r.run(t, suite.engine, "logs", proxy.name); strings.Contains(log, "/v2/") {
		t.Errorf("the proxy saw:\n%s", log)
	}
}

func TestPlainKindWithKregsConfig(t *testing.T) {
	full(t)
	r := newRig(t)
	r.mapUpstream(t, "quay.io").put(t, "t/app:1", workload(t, "from quay"))
	config := r.write(t, "kind.yaml", r.kreg(t, "cluster", "config"))
	push(t, r.host+"/app:1", workload(t, "pushed once"))
	clusters := []*kindCluster{r.plainCluster(t, suite.nodeImage, "--config", config), r.plainCluster(t, suite.nodeImage, "--config", config)}
	for _, c := range clusters {
		c.apply(t, r.kreg(t, "cluster", "configmap"))
		c.says(t, pod{image: r.host + "/app:1"}, "pushed once")
		if got := c.hosting(t).Host; got != r.host {
			t.Errorf("the ConfigMap names %s", got)
		}
	}
	clusters[0].says(t, pod{image: "quay.io/t/app:1"}, "from quay")
	expect.Contains(t, r.fails(t, "report", "--check", "--cluster", clusters[0].name), "quay.io/t/app:1 came from the network")

	r.kreg(t, "up", "--offline")
	for _, c := range clusters {
		expect.Contains(t, c.tryPod(t, pod{image: "quay.io/t/never:1"}).pullError, "not found")
	}
}
