//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestNodeAddress(t *testing.T) {
	c := shared(t)
	attach := []string{"cluster", "attach", "--name", c.name}
	at := func(host string, port int) []string {
		return append(attach, "--node-address", fmt.Sprint(host, ":", port))
	}
	wantAddress := func(host string) {
		t.Helper()
		expect.Contains(t, c.run(t, suite.engine, "exec", c.worker(), "cat", "/etc/containerd/certs.d/_default/hosts.toml"), fmt.Sprint("http://", host, ":", c.port))
	}
	t.Cleanup(func() { c.kreg(t, at(c.container, c.port)...) })

	domain := containerDomain()
	expect.Contains(t, c.fails(t, at(c.container+domain, c.port)...), "KREG_ALLOW_HOSTS")
	wrongPort := c.fails(t, at(c.container, 1)...)
	if expect.Contains(t, wrongPort, c.container+":1: Connection refused"); strings.Contains(wrongPort, "bash") {
		t.Errorf("the error shows how the node asked:\n%s", wrongPort)
	}
	wantAddress(c.container)

	ip := c.run(t, suite.engine, "inspect", "--format", "{{.NetworkSettings.Networks.kind.IPAddress}}", c.container)
	c.kreg(t, at(ip, c.port)...)
	push(t, c.host+"/by-address:1", workload(t, "by address"))
	c.pullOnWorker(t, c.host+"/by-address:1")
	c.kreg(t, "cluster", "create", "--name", c.name)
	wantAddress(ip)

	// An address that has stopped working is given up aloud.
	for _, node := range []string{c.controlPlane(), c.worker()} {
		c.run(t, suite.engine, "exec", node, "sed", "-i", fmt.Sprintf("s/%s:%d/%[1]s:1/", ip, c.port), fmt.Sprintf("/etc/containerd/kreg-%d.json", c.port))
	}
	expect.Contains(t, c.try(t, attach...).stderr, "no longer", ip+":1")
	wantAddress(c.container)
}

func TestAttachNamesANodeThatIsCutOffOrStopped(t *testing.T) {
	c := shared(t)
	// /etc/hosts is a mount, so it can be written but not replaced.
	hosts := c.run(t, suite.engine, "exec", c.worker(), "cat", "/etc/hosts") + "\n"
	setHosts := func(text string) { c.input(text).run(t, suite.engine, "exec", "-i", c.worker(), "tee", "/etc/hosts") }
	t.Cleanup(func() { setHosts(hosts) })
	setHosts(hosts + "127.0.0.1 " + c.container + "\n")
	expect.Contains(t, c.fails(t, "cluster", "attach", "--name", c.name), "node "+c.worker()+": it cannot reach the registry", "--node-address")

	stopped := c.worker() + "2"
	t.Cleanup(func() { c.attempt(t, suite.engine, "rm", "--force", "--volumes", stopped) })
	c.run(t, suite.engine, "create", "--name", stopped, "--label", "io.x-k8s.kind.cluster="+c.name, "--label", "io.x-k8s.kind.role=worker",
		c.run(t, suite.engine, "inspect", "--format", "{{.Image}}", c.worker()))
	expect.Contains(t, c.fails(t, "cluster", "attach", "--name", c.name), suite.engine+" start "+stopped)
}
