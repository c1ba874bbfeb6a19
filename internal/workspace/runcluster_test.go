package workspace

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	dockerclient "github.com/docker/docker/client"
	"github.com/docker/go-connections/nat"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/cluster/podwiring"
	"github.com/kreg-dev/kreg/internal/hermetic/run"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

const (
	localNodeImage = "localhost/node:1"
	nodeConfigPath = "/etc/containerd/config.toml"
	nodeConfig     = "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\".containerd]\n  snapshotter = \"overlayfs\"\n"
)

// suite is a command under kreg run. Its docker goes through the front.
type suite struct {
	*machine
	workspace *Workspace
	session   *run.Session
	docker    *engine.Engine
}

// runSuite returns once the run has ended.
func (m *machine) runSuite(dir string, offline bool, command func(*suite)) {
	m.t.Helper()
	if runtime.GOOS == "windows" {
		m.t.Skip("there is no front on Windows")
	}
	m.engine.AddImage(fakeengine.Image{Tags: []string{localNodeImage}})
	expect.OK(m.t, m.try(dir, func(ctx context.Context, w *Workspace) error {
		session, err := w.StartRun(ctx, offline)
		if err != nil {
			return err
		}
		defer session.Close()
		s := &suite{machine: m, workspace: w, session: session}
		docker := expect.Must(dockerclient.NewClientWithOpts(
			dockerclient.WithHost(s.getenv("DOCKER_HOST")), dockerclient.WithAPIVersionNegotiation()))
		defer docker.Close()
		s.docker = &engine.Engine{Client: docker}
		command(s)
		return nil
	}))
}

func (s *suite) getenv(name string) string {
	for _, variable := range s.session.Environ() {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// createNode is the first half of kind's `docker run`.
func (s *suite) createNode(name string, binds ...string) {
	s.t.Helper()
	proxy := s.getenv("HTTPS_PROXY")
	config := &container.Config{
		Image:  localNodeImage,
		Labels: map[string]string{"io.x-k8s.kind.cluster": name, "io.x-k8s.kind.role": "control-plane"},
		Env:    []string{"HTTPS_PROXY=" + proxy, "http_proxy=" + proxy, "NO_PROXY=.svc", "KUBECONFIG=/etc/kubernetes/admin.conf"},
		Tty:    true,
	}
	_, err := s.docker.ContainerCreate(s.t.Context(), config, &container.HostConfig{NetworkMode: "kind", Binds: binds}, nil, nil, nodeOf(name))
	expect.OK(s.t, err)
	s.setFile(name, nodeConfigPath, nodeConfig)
	s.letSeal(name)
}

// agentSays answers for a node's agent whether the node is sealed.
func agentSays(state string) func([]string, []byte) *fakeengine.Result {
	return func(command []string, _ []byte) *fakeengine.Result {
		if fakeengine.AgentCommand(command) != "check-seal" {
			return nil
		}
		return &fakeengine.Result{Stdout: state}
	}
}

func (m *machine) letSeal(name string) {
	m.engine.Edit(nodeOf(name), func(node *fakeengine.Container) { node.Exec = agentSays("sealed") })
}

func (s *suite) startNode(name string) error {
	err := s.docker.ContainerStart(s.t.Context(), nodeOf(name), container.StartOptions{})
	s.engine.Edit(nodeOf(name), func(node *fakeengine.Container) { node.Log = fakeengine.BootLog })
	return err
}

func (s *suite) exec(name string, command ...string) {
	s.t.Helper()
	_, err := s.docker.Exec(s.t.Context(), nodeOf(name), nil, command...)
	expect.OK(s.t, err)
}

// setUpKubernetes runs what kind does once the node has its config.
func (s *suite) setUpKubernetes(name string) {
	s.t.Helper()
	s.exec(name, "kubeadm", "init")
	s.exec(name, "kubectl", "taint", "nodes")
	s.exec(name, "cat", "/etc/kubernetes/admin.conf")
}

func (s *suite) createCluster(name string) {
	s.t.Helper()
	s.createNode(name)
	expect.OK(s.t, s.startNode(name))
	s.setUpKubernetes(name)
}

func (s *suite) refused() []string {
	return expect.Must(s.workspace.Summarize(s.t.Context(), s.session)).Refused
}

func (m *machine) setFile(name, path, content string) {
	m.engine.Edit(nodeOf(name), func(node *fakeengine.Container) { node.Files[path] = content })
}

// canPull reports whether a project's cluster is served a tag of quay.io/t/db.
func (m *machine) canPull(dir, name, tag string) bool {
	address := "http://" + m.daemon.Address() + "/v2/t/db/manifests/" + tag + "?ns=quay.io"
	req := expect.Must(http.NewRequestWithContext(m.t.Context(), http.MethodHead, address, nil))
	req.Header.Set(api.ClusterHeader, name)
	req.Header.Set(api.ProjectHeader, api.EncodeProject(dir))
	resp, err := http.DefaultClient.Do(req)
	expect.OK(m.t, err)
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// useKubeconfig has the contexts of clusters, and the first is the current one.
func (m *machine) useKubeconfig(names ...string) {
	text := "apiVersion: v1\nkind: Config\ncurrent-context: kind-" + names[0] + "\ncontexts:\n"
	for _, name := range names {
		text += "- {name: kind-" + name + ", context: {cluster: kind-" + name + "}}\n"
	}
	m.t.Setenv("KUBECONFIG", filepath.Join(expect.Files(m.t, m.t.TempDir(), map[string]string{"config": text}), "config"))
}

func (m *machine) useNoProxy() {
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"} {
		m.t.Setenv(name, "")
	}
}

func TestSuitesOwnClusterIsWiredBeforeItBoots(t *testing.T) {
	m := newMachine(t)
	m.useNoProxy()
	m.useKubeconfig("dev")
	pinned := m.publish("t/db:1")
	dir := m.project("quay.io/t/db:1@" + pinned)
	m.publish("t/db:1")

	m.runSuite(dir, false, func(s *suite) {
		s.createNode("dev")
		expect.OK(t, s.startNode("dev"))
		node := m.engine.Container(nodeOf("dev"))
		expect.Equal(t, "variables", node.Config.Env, []string{"KUBECONFIG=/etc/kubernetes/admin.conf"})
		expect.Equal(t, "commands before kind's first", len(node.Commands), 0)
		expect.Contains(t, node.Files[nodeConfigPath], nodeConfig, containerd.HostsDir)
		expect.Contains(t, node.Files["/"+podwiring.AgentPath], "KREG-SEAL")
		expect.Equal(t, "a pull as it boots", m.pull("dev", "quay.io/t/db:1"), pinned)

		s.setUpKubernetes("dev")
		node = m.engine.Container(nodeOf("dev"))
		expect.Equal(t, "restarts of containerd", node.Restarts(), 0)
		expect.Contains(t, node.Files[fakeengine.ConfigMapFile], "local-registry-hosting")

		// A suite with a registry of its own replaces the ConfigMap.
		m.setFile("dev", fakeengine.ConfigMapFile, "the suite's")
		s.exec("dev", "cat", "/etc/kubernetes/admin.conf")
		expect.Equal(t, "ConfigMap", m.engine.Container(nodeOf("dev")).Files[fakeengine.ConfigMapFile], "the suite's")
	})

	expect.Equal(t, "a pull after the run", m.pull("dev", "quay.io/t/db:1"), pinned)
	expect.Equal(t, "clusters", len(m.status(dir).Clusters), 1)
	expect.Equal(t, "messages", m.messages(), "")
}

func TestSuitesPatchesAndMountsAreKept(t *testing.T) {
	m := newMachine(t)
	const ownHosts = "server = 'https://corp.test'\n"
	mounted := expect.Files(t, t.TempDir(), map[string]string{"corp.test/hosts.toml": ownHosts})
	m.runSuite(m.project(), false, func(s *suite) {
		s.createNode("dev", mounted+":"+containerd.HostsDir)
		expect.OK(t, s.startNode("dev"))
		expect.Equal(t, "what was written through the mount", m.hostsFile("dev"), "")

		patched := m.engine.Container(nodeOf("dev")).Files[nodeConfigPath] + `
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."localhost:5999"]
  endpoint = ["http://kind-registry:5000"]
[debug]
  level = "warn"`
		m.setFile("dev", nodeConfigPath, patched)
		s.setUpKubernetes("dev")
	})

	node := m.engine.Container(nodeOf("dev"))
	expect.Contains(t, node.Files[nodeConfigPath], "level = 'warn'", containerd.HostsDir)
	expect.Equal(t, "mirrors beside config_path", strings.Contains(node.Files[nodeConfigPath], "mirrors"), false)
	expect.Equal(t, "restarts of containerd", node.Restarts(), 1)
	expect.Contains(t, node.Files[containerd.HostsDir+"/localhost:5999/hosts.toml"], "http://kind-registry:5000")
	expect.Equal(t, "the suite's hosts.toml", node.Files[containerd.HostsDir+"/corp.test/hosts.toml"], ownHosts)
	expect.Contains(t, m.hostsFile("dev"), "shared-kreg")
	expect.Equal(t, "entries of the suite's folder", len(expect.Must(os.ReadDir(mounted))), 1)
}

func TestOfflineRunHoldsForEachOfItsClusters(t *testing.T) {
	m := newMachine(t)
	dir, elsewhere := m.project(), m.project()
	m.attach(dir, "before")
	m.attach(elsewhere, "others")
	m.engine.AddCluster("plain", 0)
	m.letSeal("before")
	m.letSeal("plain")
	for _, tag := range []string{"before", "others", "plain", "made", "inner"} {
		m.publish("t/db:" + tag)
	}

	m.runSuite(dir, true, func(s *suite) {
		s.createCluster("made")
		s.exec("plain", "ctr", "images", "import")
		s.exec("others", "ctr", "images", "import")
		t.Setenv("KREG_RUN", s.getenv("KREG_RUN"))
		result(m, dir, func(ctx context.Context, w *Workspace) (Cluster, error) {
			return w.CreateCluster(ctx, cluster.CreateOptions{Name: "inner", Image: localNodeImage})
		})
		t.Setenv("KREG_RUN", "")

		for _, name := range []string{"before", "plain", "made", "inner"} {
			expect.Equal(t, "a pull by "+name, m.canPull(dir, name, name), false)
			expect.Contains(t, m.hostsFile(name), api.EncodeProject(dir))
			expect.Contains(t, m.engine.Container(nodeOf(name)).Files["/"+podwiring.AgentPath], "KREG-SEAL")
		}
		expect.Equal(t, "a pull by another project's", m.canPull(elsewhere, "others", "others"), true)
		want := []string{"quay.io/t/db:before", "quay.io/t/db:inner", "quay.io/t/db:made", "quay.io/t/db:plain"}
		expect.Equal(t, "refused", s.refused(), want)
	})

	expect.Contains(t, m.messages(), "attached the cluster plain",
		"the run does not cover the cluster others: it belongs to the project in "+elsewhere)
	expect.Contains(t, m.hostsFile("others"), api.EncodeProject(elsewhere))
	expect.Eventually(t, time.Minute, "a pull after the run", func() bool { return m.canPull(dir, "made", "made") })
}

func TestRunNamesTheClustersThatItDidNotCover(t *testing.T) {
	m := newMachine(t)
	dir, elsewhere := m.project(), m.project()
	m.runSuite(dir, false, func(s *suite) { s.createCluster("own") })
	m.attach(elsewhere, "current")
	m.attach(elsewhere, "idle")
	m.engine.AddCluster("plain", 0)
	m.engine.AddCluster("unknown", 0)
	m.useKubeconfig("current", "own", "idle", "plain")
	m.logged.Reset()

	m.runSuite(dir, false, func(*suite) {})
	expect.Equal(t, "messages", strings.Split(m.messages(), "\n"), []string{
		"the run does not cover the cluster current: it belongs to the project in " + elsewhere +
			"; if the suite uses it, run `kreg cluster attach --name current` first",
		"the run does not cover the cluster plain: it is not attached" +
			"; if the suite uses it, run `kreg cluster attach --name plain` first",
	})
	expect.Equal(t, "the wiring of a cluster that was not used", m.hostsFile("plain"), "")
}

func TestRunsSideBySideKeepTheirOwnClusters(t *testing.T) {
	m := newMachine(t)
	dir := m.project()
	m.publish("t/db:1")
	m.useKubeconfig("first")
	m.runSuite(dir, false, func(first *suite) {
		first.createCluster("first")
		m.runSuite(dir, true, func(*suite) {
			expect.Equal(t, "a pull by the online run's cluster", m.canPull(dir, "first", "1"), true)
		})
	})
	expect.Contains(t, m.messages(), "does not cover the cluster first: another run was using it")
}

func TestNodeThatCannotBeWired(t *testing.T) {
	m := newMachine(t)
	m.engine.Fail("PUT /containers/", "disk full")
	m.runSuite(m.project(), true, func(s *suite) {
		s.createNode("offline")
		expect.Error(t, s.startNode("offline"), "the cluster offline cannot be taken offline", "disk full")
	})
	expect.Equal(t, "state", m.engine.Container(nodeOf("offline")).State, container.StateCreated)

	m.runSuite(m.project(), false, func(s *suite) { s.createCluster("online") })
	expect.Contains(t, m.messages(), "the run does not cover the cluster online", "disk full")
}

func TestOfflineRunFailsOnANodeThatIsNotSealed(t *testing.T) {
	m := newMachine(t)
	dir := m.project()
	m.runSuite(dir, true, func(s *suite) {
		s.createNode("dev")
		m.engine.Edit(nodeOf("dev"), func(node *fakeengine.Container) { node.Exec = agentSays("open") })
		expect.OK(t, s.startNode("dev"))
		s.exec("dev", "kubeadm", "init")
		_, err := s.docker.Exec(t.Context(), nodeOf("dev"), nil, "cat", "/etc/kubernetes/admin.conf")
		expect.Error(t, err, "the cluster dev cannot be taken offline", "is not sealed")
	})

	expect.Error(t, m.try(dir, func(ctx context.Context, w *Workspace) error {
		_, err := w.StartRun(ctx, true)
		return err
	}), "the cluster dev cannot be taken offline")
}

func TestSuitesOwnRegistryOnKregsPort(t *testing.T) {
	m := newMachine(t)
	port := m.daemon.Home().Port
	m.runSuite(m.project(), false, func(s *suite) {
		publish := func(port int) error {
			bindings := nat.PortMap{"5000/tcp": {{HostIP: "127.0.0.1", HostPort: fmt.Sprint(port)}}}
			_, err := s.docker.ContainerCreate(t.Context(), &container.Config{Image: localNodeImage},
				&container.HostConfig{PortBindings: bindings}, nil, nil, "kind-registry")
			return err
		}
		expect.Error(t, publish(port), fmt.Sprintf("port %d, which kreg holds", port), "`kreg run --port ")
		expect.OK(t, publish(port+1))
	})
}

func TestOfflineRunFailsOnAnEngineThatHangs(t *testing.T) {
	m := newMachine(t)
	m.useNoProxy()
	expect.Error(t, m.try(m.project(), func(ctx context.Context, w *Workspace) error {
		expect.Must(w.activeRegistry(ctx))
		answer := make(chan struct{})
		defer close(answer)
		m.engine.Before("GET /version", func() { <-answer })
		_, err := w.StartRun(ctx, true)
		return err
	}), "an offline run must cover Docker commands")
}
