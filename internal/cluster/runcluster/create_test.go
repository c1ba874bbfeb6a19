package runcluster

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

const runProxy = "http://id:secret@127.0.0.1:5001"

// newSet returns the set of a user whose own https_proxy is proxy.
func newSet(t *testing.T, proxy string) *Set {
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY"} {
		t.Setenv(name, "")
	}
	t.Setenv("https_proxy", proxy)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	return &Set{Options: Options{Proxy: runProxy, Port: 5001}, userProxies: userProxies(&engine.Engine{})}
}

func TestNodeGetsTheUsersOwnProxy(t *testing.T) {
	const node = `{"Env":["HTTP_PROXY=` + runProxy + `","HTTPS_PROXY=` + runProxy + `","NO_PROXY=.svc"],` +
		`"Labels":{"io.x-k8s.kind.cluster":"dev"},"Newer":12345678901234567890}`
	const want = `{"Env":["HTTPS_PROXY=http://proxy.test","NO_PROXY=.svc"],` +
		`"Labels":{"io.x-k8s.kind.cluster":"dev"},"Newer":12345678901234567890}`
	edited, err := newSet(t, "http://proxy.test").editDockerContainer([]byte(node))
	expect.OK(t, err)
	expect.Equal(t, "the node", string(edited), want)
}

func TestPodmanNodeLosesTheRunsProxy(t *testing.T) {
	const node = `{"env":{"container":"podman","https_proxy":"` + runProxy + `","no_proxy":".svc"},"labels":{"io.x-k8s.kind.cluster":"dev"}}`
	edited, err := newSet(t, "").editPodmanContainer([]byte(node))
	expect.OK(t, err)
	expect.Equal(t, "the node", string(edited), `{"env":{"container":"podman"},"labels":{"io.x-k8s.kind.cluster":"dev"}}`)
}

func TestOtherContainersPassUnchanged(t *testing.T) {
	s := newSet(t, "")
	for _, body := range []string{
		``, `null`, `[]`, `{"Env":7}`,
		`{"Env":["HTTPS_PROXY=` + runProxy + `"]}`,
		`{"HostConfig":{"PortBindings":{"53/udp":[{"HostPort":"5001"}],"5001/tcp":[{"HostPort":"5002"}]}}}`,
		`{"HostConfig":{"PortBindings":{"80/tcp":[{"HostIp":"127.0.0.2","HostPort":"5001"}]}}}`,
	} {
		if edited, err := s.editDockerContainer([]byte(body)); edited != nil || err != nil {
			t.Errorf("%s became %s, %v", body, edited, err)
		}
	}
}

func TestPodmanContainerOnKregsPort(t *testing.T) {
	_, err := newSet(t, "").editPodmanContainer([]byte(`{"portmappings":[{"container_port":5000,"host_port":5001}]}`))
	expect.Error(t, err, "port 5001, which kreg holds", "`kreg run --port 5002 COMMAND`")
}
