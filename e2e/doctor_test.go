//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/cluster/doctor"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// findings runs doctor, and returns its findings by link and the last link.
func (r *rig) findings(t *testing.T, args ...string) (byLink map[string]doctor.Finding, last string, code int) {
	t.Helper()
	got := r.try(t, append([]string{"doctor", "-o", "json"}, args...)...)
	byLink = map[string]doctor.Finding{}
	for _, finding := range decode[struct{ Findings []doctor.Finding }](t, got.stdout).Findings {
		byLink[finding.Link], last = finding, finding.Link
	}
	return byLink, last, got.code
}

// stopsAt fails the test unless doctor stops at link, with that evidence and a remedy.
func (r *rig) stopsAt(t *testing.T, link, evidence string) {
	t.Helper()
	findings, last, code := r.findings(t)
	if got := findings[last]; code != 1 || last != link || got.Status != doctor.Failed || got.Remedy == "" || !strings.Contains(got.Evidence, evidence) {
		t.Errorf("doctor exited with %d at %+v, want the link %s and %q", code, got, link, evidence)
	}
}

// mends fails the test unless doctor --fix mends link and finds all else well.
func (r *rig) mends(t *testing.T, link string) {
	t.Helper()
	if findings, last, code := r.findings(t, "--fix"); code != 0 || findings[link].Status != doctor.Fixed {
		t.Fatalf("doctor --fix exited with %d at %+v, and found %+v", code, findings[last], findings[link])
	}
}

// The port is broken in TestBusyPort.
func TestDoctorOnTheHost(t *testing.T) {
	r := newRig(t)
	r.with("DOCKER_HOST=unix://"+r.dir+"/none.sock").stopsAt(t, "engine", "none.sock")

	r.stopsAt(t, "container", "no container")
	r.mends(t, "container")
	r.run(t, suite.engine, "pause", r.container)
	r.stopsAt(t, "container", "paused")
	r.mends(t, "container")

	r.run(t, suite.engine, "network", "disconnect", "kind", r.container)
	r.stopsAt(t, "network", "not on the kind network")
	r.mends(t, "network")

	proxied := r.with("HTTPS_PROXY=http://user:secret@proxy.test:3128")
	proxied.stopsAt(t, "proxy", "HTTPS_PROXY")
	if strings.Contains(proxied.fails(t, "doctor"), "secret") {
		t.Error("doctor printed the proxy's password")
	}
	proxied.mends(t, "proxy")

	r.write(t, "kreg.lock", "<<<<<<< HEAD\n")
	r.stopsAt(t, "lock", "kreg.lock")
	r.write(t, "kreg.lock", "version: 1\nimages:\n  - quay.io/t/app:1@sha256:"+strings.Repeat("a", 64)+"\n")
	r.stopsAt(t, "lock", "not the 1 of kreg.lock")
	r.mends(t, "lock")
	expect.Contains(t, r.fails(t, "up", "--offline"), "quay.io/t/app:1")
	r.stopsAt(t, "lock", "offline and lacks quay.io/t/app:1")
}

func TestDoctorOnMTUAndDisk(t *testing.T) {
	network := unique()
	shell := newRig(t)
	shell.run(t, suite.engine, "network", "create", "-o", "com.docker.network.driver.mtu=9000", network)
	t.Cleanup(func() { shell.quietly(suite.engine, "network", "rm", network) })
	jumbo := newRig(t).with("KIND_EXPERIMENTAL_" + strings.ToUpper(suite.engine) + "_NETWORK=" + network)
	expect.Contains(t, jumbo.try(t, "up").stderr, "MTU 9000")
	jumbo.stopsAt(t, "mtu", "MTU 9000")

	small := newRig(t)
	small.run(t, suite.engine, "volume", "create", "-o", "type=tmpfs", "-o", "device=tmpfs", "-o", "o=size=16m", small.container+"-data")
	small.kreg(t, "up")
	small.stopsAt(t, "disk", "MB free")
}

func TestDoctorOnNodes(t *testing.T) {
	c := shared(t)
	onWorker := func(script string) { c.run(t, suite.engine, "exec", c.worker(), "sh", "-ec", script) }

	onWorker("rm -r /etc/containerd/certs.d/_default")
	c.stopsAt(t, "hosts.toml", "_default/hosts.toml")
	onWorker("sed -i /config_path/d /etc/containerd/config.toml")
	c.stopsAt(t, "containerd", c.worker())
	c.mends(t, "containerd")

	onWorker("cp /etc/hosts /etc/hosts.good; echo '127.0.0.1 " + c.container + "' >> /etc/hosts")
	t.Cleanup(func() { onWorker("cat /etc/hosts.good > /etc/hosts") })
	c.stopsAt(t, "route", "cannot reach")
}

func TestDoctorOnPods(t *testing.T) {
	full(t)
	c := shared(t)

	// The file is right again, but containerd runs with the wrong one.
	c.run(t, suite.engine, "exec", c.worker(), "sh", "-ec", `cd /etc/containerd; cp config.toml good
		sed -i 's#/etc/containerd/certs.d#/nowhere#' config.toml; systemctl restart containerd; mv good config.toml`)
	c.stopsAt(t, "pull", c.worker())
	c.mends(t, "pull")

	c.kubectl(t, "delete", "-n", "kube-public", "configmap/local-registry-hosting")
	c.stopsAt(t, "configmap", "not found")
	c.mends(t, "configmap")

	c.kubectl(t, "scale", "-n", "kube-system", "deployment/coredns", "--replicas=0")
	t.Cleanup(func() {
		c.kubectl(t, "scale", "-n", "kube-system", "deployment/coredns", "--replicas=2")
		c.kubectl(t, "rollout", "status", "-n", "kube-system", "deployment/coredns")
	})
	c.kubectl(t, "wait", "-n", "kube-system", "--for=delete", "pods", "-l", "k8s-app=kube-dns", "--timeout=2m")
	c.stopsAt(t, "fetch", c.container)

	if left := c.kubectl(t, "get", "pods", "-n", "kube-system", "-l", "kreg.dev/doctor", "-o", "name"); left != "" {
		t.Errorf("probes are left: %s", left)
	}
}
