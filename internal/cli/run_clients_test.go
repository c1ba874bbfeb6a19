//go:build unix

package cli

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockgit"
	"github.com/kreg-dev/kreg/internal/testing/mockhelm"
	"github.com/kreg-dev/kreg/internal/testing/mockhost"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// goClient is the one client whose downloads go.sum pins, and kreg.lock does not.
const goClient = "go mod download"

// realClients are scripts whose output holds the version of what they fetched.
func realClients() map[string]string {
	const latest = "https://github.com/org/app/releases/latest/download/"
	const repository = "https://git.example.com/org/app.git"
	const plan = `releases:
  - {name: chart, version: latest, helm: {chart: app, repo: "https://charts.example.com/stable"}}
  - {name: file, version: latest, versionsFrom: "` + repository + `",
     manifests: "https://github.com/org/app/releases/download/v${version}/install.yaml"}
  - {name: base, kustomize: "` + repository + `//config?ref=main"}`
	return map[string]string{
		"curl":               "curl -fsSL " + latest + "install.yaml",
		"curl, plain HTTP":   "curl -fsS http://dl.example.com/stable.txt",
		"curl, a range":      "curl -fsSL -r 8190- https://dl.example.com/large.txt",
		"curl, a 404":        "curl -sS -o /dev/null -w '1.0.0 had no such file: %{http_code}' https://dl.example.com/added-1.1.0.txt",
		"wget":               "wget -nv -O- " + latest + "install.yaml",
		"kubectl":            "kubectl label --local -f https://raw.githubusercontent.com/org/app/main/cm.yaml a=b -o name",
		"helm repo add":      "helm repo add app https://charts.example.com/stable && helm template app/app",
		"helm --repo":        "helm template app --repo https://charts.example.com/stable --version '>=1.0.0'",
		"helm, OCI":          "helm template oci://ghcr.io/org/charts/app",
		"kustomize":          "echo 'resources: [\"" + repository + "//config?ref=main\"]' >kustomization.yaml && kustomize build",
		"git clone":          "git clone -q " + repository + " && git -C app log --format='%H %s'",
		"git clone, shallow": "git clone -q --depth=1 " + repository + " && git -C app log --format='%H %s'",
		"git fetch":          "git init -q && git fetch -q " + repository + " stable && git log --format='%H %s' FETCH_HEAD",
		"git ls-remote":      "git ls-remote --tags " + repository,
		"crane":              "echo 1.0.0 && crane digest ghcr.io/org/app:latest && crane pull ghcr.io/org/app:latest a.tar && cksum a.tar",
		"skopeo":             "echo 1.0.0 && skopeo --insecure-policy copy -q docker://ghcr.io/org/other:latest dir:d && cksum d/*",
		goClient:             "go mod download -json example.com/lib@v1.0.0 | grep -E '\"(Version|Sum)\"'",
		"kreg upgrade test":  "echo '" + plan + "' >kreg-upgrade.yaml && kreg upgrade test --dry-run",
	}
}

// internet is the mock hosts of a project that makes releases.
type internet struct {
	t          *testing.T
	hosts      *mockhost.Host
	git        *mockgit.Server
	repository *mockgit.Repository
	charts     *mockhelm.Repository
	registry   *mockregistry.Server
}

func startInternet(t *testing.T) *internet {
	n := &internet{
		t:        t,
		hosts:    mockhost.Start(t),
		git:      mockgit.Start(t, mockgit.Options{Wrap: onlyGit}),
		charts:   &mockhelm.Repository{},
		registry: mockregistry.Start(t, mockregistry.Options{Token: true}),
	}
	n.hosts.Handle("https://charts.example.com/", n.charts)
	n.repository = n.git.Repository("org/app")
	n.repository.Commit("Begin", nil)

	const module = "https://proxy.golang.org/example.com/lib/@v/v1.0.0"
	const goMod = "module example.com/lib\n"
	var archive bytes.Buffer
	files := zip.NewWriter(&archive)
	expect.Must(expect.Must(files.Create("example.com/lib@v1.0.0/go.mod")).Write([]byte(goMod)))
	expect.OK(t, files.Close())
	n.hosts.File(module+".info", `{"Version": "v1.0.0"}`)
	n.hosts.File(module+".mod", goMod)
	n.hosts.File(module+".zip", archive.String())
	return n
}

// onlyGit answers as GitHub does when kustomize first tries a remote base as a file.
func onlyGit(backend http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("ref") {
			http.NotFound(w, r)
			return
		}
		backend.ServeHTTP(w, r)
	})
}

// release moves everything that can move to a new version.
func (n *internet) release(version string) {
	manifest := fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app-%s\n", version)
	commit := n.repository.Commit("Release "+version, map[string]string{
		"config/kustomization.yaml": "resources: [cm.yaml]\n",
		"config/cm.yaml":            manifest,
	})
	n.repository.Git("tag", "--annotate", "--message=Release", "v"+version)
	n.repository.Git("branch", "--force", "stable")
	n.hosts.Branch("org/app", "main", commit, map[string]string{"cm.yaml": manifest})
	// The comment makes it too long for kreg.lock to hold.
	n.hosts.Release("org/app", "v"+version, "install.yaml", manifest+strings.Repeat("# padding\n", 1000))
	n.hosts.File("https://dl.example.com/stable.txt", version)
	n.hosts.File("https://dl.example.com/added-"+version+".txt", version)
	n.hosts.File("https://dl.example.com/large-"+version+".txt", strings.Repeat(".", 8192)+version)
	n.hosts.Redirect("https://dl.example.com/large.txt", "https://dl.example.com/large-"+version+".txt")
	n.registry.Image("org/app:latest")
	n.registry.Image("org/other:latest")

	n.charts.Add("app", version)
	chart := httptest.NewRecorder()
	n.charts.ServeHTTP(chart, httptest.NewRequest(http.MethodGet, "/app-"+version+".tgz", nil))
	dir := expect.Files(n.t, n.t.TempDir(), map[string]string{"app.tgz": chart.Body.String()})
	push := exec.Command("helm", "push", "--plain-http", "app.tgz", strings.Replace(n.registry.URL, "http", "oci", 1)+"/org/charts")
	push.Dir = dir
	push.Env = append(os.Environ(), "HOME="+dir)
	if output, err := push.CombinedOutput(); err != nil {
		n.t.Fatalf("helm push: %v\n%s", err, output)
	}
}

func (n *internet) requests() int {
	return len(n.hosts.Requests()) + len(n.registry.Requests()) + int(n.git.Requests.Load())
}

// project returns the folder of a kreg.yaml that maps every host to its mock.
func (n *internet) project() string {
	upstreams := n.hosts.Upstreams(mockhost.GitHub, mockhost.GitHubAssets, mockhost.GitHubRaw, "dl.example.com", "charts.example.com", "proxy.golang.org")
	upstreams["git.example.com"] = n.git.URL
	upstreams["ghcr.io"] = n.registry.URL
	config := expect.Must(yaml.Marshal(map[string]any{"version": 1, "upstreams": upstreams, "caFiles": []string{"ca.pem"}}))
	return expect.Files(n.t, n.t.TempDir(), map[string]string{"kreg.yaml": string(config), "ca.pem": n.hosts.CA})
}

// machine has an empty store, whose daemon the first command starts.
type machine struct {
	t       *testing.T
	project string
	env     []string
}

func freePort(t *testing.T) int {
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	expect.OK(t, listener.Close())
	return listener.Addr().(*net.TCPAddr).Port
}

func newMachine(t *testing.T, project string) machine {
	state := t.TempDir()
	m := machine{t: t, project: project, env: append(mockgit.Env(),
		"PATH="+os.Getenv("PATH"), "HTTP_PROXY="+os.Getenv("HTTP_PROXY"), "HTTPS_PROXY="+os.Getenv("HTTPS_PROXY"),
		"KREG_STATE_DIR="+state, fmt.Sprint("KREG_HOST_PORT=", freePort(t)),
		"DOCKER_HOST=unix://"+filepath.Join(state, "no-engine"), "GORACE=atexit_sleep_ms=0",
		"GOFLAGS=-modcacherw", "GOSUMDB=off", "GOPROXY=https://proxy.golang.org", "GOTOOLCHAIN=local", "GOTELEMETRY=off")}
	t.Cleanup(func() { m.kreg("down", "--purge") })
	m.kreg("up", "--runtime=process")
	return m
}

// try runs kreg in an empty folder that is also the home, so no client has a cache.
func (m machine) try(args ...string) (stdout, stderr string, err error) {
	var out, messages bytes.Buffer
	cmd := exec.Command("kreg", append([]string{"--project=" + m.project}, args...)...)
	cmd.Dir = m.t.TempDir()
	cmd.Env = append([]string{"HOME=" + cmd.Dir}, m.env...)
	cmd.Stdout = &out
	cmd.Stderr = &messages
	err = cmd.Run()
	return out.String(), messages.String(), err
}

func (m machine) kreg(args ...string) string {
	m.t.Helper()
	stdout, stderr, err := m.try(args...)
	if err != nil {
		m.t.Errorf("kreg %s: %v\n%s%s", strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

// runAll runs the clients side by side, and returns each one's output.
func (m machine) runAll(clients map[string]string, flags ...string) map[string]string {
	outputs := map[string]string{}
	var mutex sync.Mutex
	var group sync.WaitGroup
	for name, script := range clients {
		group.Go(func() {
			output := m.kreg(append(append([]string{"run"}, flags...), "sh", "-ec", script)...)
			mutex.Lock()
			defer mutex.Unlock()
			outputs[name] = output
		})
	}
	group.Wait()
	return outputs
}

func TestRealClientsReplayAfterEverythingHasMoved(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "curl", "wget", "kubectl", "helm", "kustomize", "git", "go", "crane", "skopeo")
	upstream := startInternet(t)
	upstream.release("1.0.0")
	project := upstream.project()
	archive := filepath.Join(t.TempDir(), "export.tar")

	recorder := newMachine(t, project)
	first := recorder.runAll(realClients())
	for name, output := range first {
		if !strings.Contains(output, "1.0.0") {
			t.Errorf("%s printed %q", name, output)
		}
	}
	recorder.kreg("lock")
	recorder.kreg("export", archive)
	lock := expect.Must(os.ReadFile(filepath.Join(project, "kreg.lock")))
	t.Logf("kreg.lock:\n%s", lock)
	expect.Equal(t, "a signed address in kreg.lock", bytes.Contains(lock, []byte(upstream.hosts.Signature)), false)
	upstream.release("1.1.0")

	replay := func(m machine, clients map[string]string) {
		before := upstream.requests()
		for name, output := range m.runAll(clients, "--offline") {
			expect.Equal(m.t, name, output, first[name])
		}
		expect.Equal(m.t, "requests to the mocks", upstream.requests()-before, 0)
		m.kreg("report", "--check")
		m.kreg("lock", "--check")
	}
	t.Run("by import", func(t *testing.T) {
		m := newMachine(t, project)
		m.kreg("import", archive)
		replay(m, realClients())
	})
	t.Run("by pull", func(t *testing.T) {
		m := newMachine(t, project)
		m.kreg("pull")
		locked := realClients()
		delete(locked, goClient)
		replay(m, locked)

		_, stderr, err := m.try("run", "--offline", "sh", "-c", realClients()[goClient]+" || true")
		expect.Error(t, err, "exit status 1")
		expect.Contains(t, stderr, "refused offline", "example.com/lib")
	})
	t.Run("pins hold online", func(t *testing.T) {
		pinned := realClients()
		// Online, a list of tags also has the new ones.
		for _, name := range []string{"git ls-remote", "kreg upgrade test"} {
			delete(pinned, name)
		}
		for name, output := range newMachine(t, project).runAll(pinned) {
			expect.Equal(t, name, output, first[name])
		}
	})
	t.Run("without the lock, all has moved", func(t *testing.T) {
		moving := realClients()
		delete(moving, goClient)
		for name, output := range newMachine(t, upstream.project()).runAll(moving) {
			if output == first[name] {
				t.Errorf("%s still printed %q", name, output)
			}
		}
	})
}

func TestOwnDownloadsNeedNoRun(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "helm", "git")
	upstream := startInternet(t)
	upstream.release("1.0.0")
	head := upstream.repository.Git("rev-parse", "HEAD")
	upstream.registry.Image("org/app:" + head[:7])
	const chart = "https://charts.example.com/stable/app-1.0.0.tgz"
	const repository = "https://git.example.com/org/app.git"
	m := newMachine(t, upstream.project())

	m.kreg("crd", "check", "helm:"+chart, "oci://ghcr.io/org/charts/app@1.0.0")
	m.kreg("retag", "ghcr.io/org/app", "--git", repository, "--ref", "main", "--alias", "dev")
	expect.Contains(t, m.kreg("report"), chart, "ghcr.io/org/charts/app:1.0.0", "git.example.com/org/app")
	m.kreg("lock")
	m.kreg("up", "--offline")
	upstream.release("1.1.0")

	before := upstream.requests()
	m.kreg("crd", "check", "helm:"+chart, "oci://ghcr.io/org/charts/app@1.0.0")
	newChart := strings.Replace(chart, "1.0.0", "1.1.0", 1)
	_, stderr, err := m.try("crd", "check", "helm:"+chart, "helm:"+newChart)
	expect.Error(t, err, "exit status 1")
	expect.Contains(t, stderr, "refused offline:\n  "+newChart)
	expect.Equal(t, "requests to the mocks", upstream.requests()-before, 0)
}

func TestUsersProxyAppliesBeyondTheGateway(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "curl")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "proxied ", r.URL)
	}))
	defer proxy.Close()
	project := expect.Files(t, t.TempDir(), map[string]string{"kreg.yaml": "version: 1\nupstreams: {dl.test: 'http://dl.test'}"})
	m := newMachine(t, project)
	m.env = append(m.env, "HTTP_PROXY="+proxy.URL)
	expect.Equal(t, "with a daemon from before", m.kreg("run", "curl", "-fsS", "http://dl.test/a"), "proxied http://dl.test/a")

	other := fmt.Sprint("--port=", freePort(t))
	t.Cleanup(func() { m.kreg("down", "--purge", other) })
	m.kreg("run", "kreg", "up", "--runtime=process", other)
	m.env = append(m.env, "HTTP_PROXY=", "HTTPS_PROXY=")
	got := m.kreg("run", other, "curl", "-fsS", "http://dl.test/b")
	expect.Equal(t, "with a daemon that was started inside a run", got, "proxied http://dl.test/b")
}
