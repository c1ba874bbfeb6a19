//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster/doctor"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// The addresses of the mock that stands for the internet. They are reserved for documentation.
const (
	outside4 = "198.51.100.7"
	outside6 = "2001:db8::7"
	// mockPage is a page of every mock registry.
	mockPage = ":5000/mock/requests"
	// podFile is that page, on a host that the test names as an upstream.
	podFile = "https://files.kreg-e2e.test/mock/requests"
)

// podsRig is a cluster of one node that is wired for pods, and whose way out leads only to a mock.
type podsRig struct {
	*kindCluster
	internet *mockUpstream
	// outside are the mock's addresses, in each family that the kind network has.
	outside []string
}

func newPodsRig(t *testing.T, createArgs ...string) *podsRig {
	r := newRig(t)
	p := &podsRig{internet: r.mapUpstream(t, "files.kreg-e2e.test"), outside: []string{outside4}}
	p.kindCluster = r.createCluster(t, createArgs...)
	if p.onNode(t, "ip -6 route show default") != "" {
		p.outside = append(p.outside, outside6)
	}
	for _, address := range p.outside {
		r.run(t, suite.engine, "run", "--rm", "--network=container:"+p.internet.name, "--cap-add=NET_ADMIN",
			"--entrypoint=ip", suite.nodeImage, "address", "add", address, "dev", "lo")
	}
	p.routeToMock(t)
	push(t, r.host+"/client:1", workload(t, "client"))
	return p
}

func (p *podsRig) routeToMock(t *testing.T) {
	t.Helper()
	p.onNode(t, `for family in 4 6; do
		[ -n "$(ip -$family route show default)" ] || continue
		mock=$(getent ahostsv$family `+p.internet.name+` | sed 's/ .*//; q')
		# podman's route has a lower metric than one that would replace it.
		ip -$family route del default
		ip -$family route add default via "$mock"
	done
	# The mock has no route back to a pod.
	iptables -t nat -A POSTROUTING -d `+outside4+` -j MASQUERADE`)
}

func (p *podsRig) onNode(t *testing.T, script string) string {
	t.Helper()
	return p.run(t, suite.engine, "exec", p.controlPlane(), "sh", "-ec", script)
}

func (p *podsRig) startPod(t *testing.T, name string) {
	t.Helper()
	p.kubectl(t, "run", name, "--image", p.host+"/client:1", "--", "sleep")
	p.kubectl(t, "wait", "--for=condition=Ready", "pod/"+name, "--timeout=5m")
}

// gets waits until a command prints a text.
func (p *podsRig) gets(t *testing.T, text, program string, args ...string) {
	t.Helper()
	eventually(t, func() error {
		got := p.attempt(t, program, args...)
		if !strings.Contains(got.stdout+got.stderr, text) {
			return fmt.Errorf("%s gave %+v, want %q", args, got, text)
		}
		return nil
	})
}

func (p *podsRig) podGets(t *testing.T, pod, url, text string) {
	t.Helper()
	p.gets(t, text, "kubectl", "--context", p.context(), "exec", pod, "--", "/kreg", "get", url)
}

// nodeGets is also what a pod with hostNetwork gets.
func (p *podsRig) nodeGets(t *testing.T, text string, curlArgs ...string) {
	t.Helper()
	curl := []string{"exec", p.controlPlane(), "curl", "-sSv", "--max-time", "20", "--capath", "/var/lib/kreg-pods/certs"}
	p.gets(t, text, suite.engine, append(curl, curlArgs...)...)
}

func (p *podsRig) nodeGetsFromOutside(t *testing.T, text string) {
	t.Helper()
	for _, address := range p.outside {
		if address == outside6 {
			address = "[" + address + "]"
		}
		p.nodeGets(t, text, "http://"+address+mockPage)
	}
}

func TestPodsAndTheSeal(t *testing.T) {
	p := newPodsRig(t, "--pods")
	p.startPod(t, "client")
	p.podGets(t, "client", podFile, "200 OK")
	p.podGets(t, "client", "http://"+outside4+mockPage, "200 OK")
	p.nodeGetsFromOutside(t, "200 OK")

	registry := client.Local(p.port).With(client.Session{Project: api.NoProject})
	run := must(registry.StartRun(t.Context(), api.NewRun{Offline: true}))(t)
	must(0, registry.ClaimCluster(t.Context(), run.ID, p.name))(t)
	p.nodeGetsFromOutside(t, "Connection refused")
	p.podGets(t, "client", "http://"+outside4+mockPage, "connection refused")
	p.podGets(t, "client", podFile, "200 OK")
	p.podGets(t, "client", "http://"+p.internet.name+mockPage, "200 OK")
	p.podGets(t, "client", "https://unknown.kreg-e2e.dev/", "no such host")
	p.podGets(t, "client", "https://kubernetes.default/", "certificate signed by unknown authority")
	p.nodeGets(t, "kreg is offline", "--resolve", "new.kreg-e2e.test:443:"+outside4, "https://new.kreg-e2e.test/file")
	sources := map[string]api.Source{}
	for _, row := range must(run.Record(t.Context()))(t).Pulls {
		sources[row.Cluster+" "+row.Name] = row.Source
	}
	expect.Equal(t, "the pod's file", sources[p.name+" "+podFile], api.FromCache)
	expect.Equal(t, "the new host's file", sources[p.name+" https://new.kreg-e2e.test/file"], api.Refused)
	// To the daemon, this is all that becomes of a run that is killed.
	run.End()
	p.nodeGetsFromOutside(t, "200 OK")

	p.kreg(t, "up", "--offline")
	p.onNode(t, "iptables -D FORWARD -j KREG-SEAL")
	p.stopsAt(t, "seal", "have been changed")
	findings, last, code := p.findings(t, "--fix")
	if code != 0 || findings["pods"].Status != doctor.OK || findings["seal"].Status != doctor.Fixed {
		t.Fatalf("doctor --fix exited with %d at %s, and found %+v", code, last, findings)
	}
	p.podGets(t, "client", "http://"+outside4+mockPage, "connection refused")

	// The node boots sealed while there is no kreg to ask, and then finds it again.
	p.run(t, suite.engine, "stop", p.container)
	p.quiesce()
	p.run(t, suite.engine, "restart", "--time=0", p.controlPlane())
	eventually(t, func() error {
		log := p.attempt(t, suite.engine, "logs", p.controlPlane()).stdout
		if strings.Count(log, "Multi-User System") < 2 {
			return fmt.Errorf("the node has not booted again:\n%s", log)
		}
		return nil
	})
	p.routeToMock(t)
	p.nodeGetsFromOutside(t, "Connection refused")
	p.run(t, suite.engine, "start", p.container)
	p.nodeGets(t, "200 OK", podFile)
	p.nodeGetsFromOutside(t, "Connection refused")
}

func TestPodsOfAClusterThatExists(t *testing.T) {
	full(t)
	if suite.oldNodeImage == "" {
		expect.Lacking(t, "KREG_E2E_OLD_NODE_IMAGE is not set")
	}
	p := newPodsRig(t, "--image", suite.oldNodeImage)
	p.startPod(t, "old")
	attached := p.try(t, "cluster", "attach", "--name", p.name, "--pods")
	expect.Equal(t, "exit code", attached.code, 0)
	expect.Contains(t, attached.stderr, "made again: default/old")

	p.podGets(t, "old", podFile, "certificate signed by unknown authority")
	p.gets(t, "add the host to direct:", suite.kreg, "report")
	p.startPod(t, "new")
	p.podGets(t, "new", podFile, "200 OK")

	p.kreg(t, "up", "--offline")
	p.podGets(t, "new", "http://"+outside4+mockPage, "connection refused")
	p.kreg(t, "cluster", "attach", "--name", p.name, "--pods=false")
	p.podGets(t, "new", "http://"+outside4+mockPage, "200 OK")
	expect.Equal(t, "what is left", p.onNode(t, "(iptables-save; ip6tables-save; cat /etc/containerd/cri-base.json) | grep -i kreg || true"), "")
	p.startPod(t, "plain")
}
