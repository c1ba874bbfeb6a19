package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/random"
	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

const ownProject = "/src/own"

// rig is a doctor in ownProject, on a fake engine where nothing runs yet. It is
// also that doctor's Project.
type rig struct {
	Doctor
	t    *testing.T
	fake *fakeengine.Engine
	// name is the registry's container.
	name    string
	pods    fakePods
	pins    api.Pins
	pinsErr error
	missing []string
}

func newRig(t *testing.T) *rig {
	fakeengine.SkipSelfBuild(t)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		t.Setenv(name, "")
	}
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	expect.OK(t, listener.Close())
	home := imageref.Home{Port: listener.Addr().(*net.TCPAddr).Port}
	r := &rig{t: t, fake: fakeengine.Start(t, fakeengine.Docker), name: home.ContainerName(), pins: api.Pins{Project: ownProject}}
	r.Project = r
	r.Daemon = &launcher.Daemon{Home: home, State: statedir.Dir(t.TempDir()), Log: expect.Silence()}
	r.Clusters = &cluster.Manager{
		Engine:   r.fake.Use(),
		Registry: client.Local(home.Port).With(client.Session{Project: ownProject}),
		State:    r.Daemon.State,
		Log:      r.Daemon.Log,
		Project:  ownProject,
	}
	t.Setenv("PATH", t.TempDir()) // It has no kind.
	return r
}

// newRunningRig has a registry, and the cluster dev with one worker.
func newRunningRig(t *testing.T) *rig {
	r := newRig(t)
	expect.OK(t, r.up(t.Context()))
	r.addCluster("dev")
	expect.OK(t, r.Attach(t.Context(), "dev"))
	return r
}

func (r *rig) Pins() (api.Pins, error)                   { return r.pins, r.pinsErr }
func (r *rig) Missing(context.Context) ([]string, error) { return r.missing, nil }

func (r *rig) HandOver(ctx context.Context) error {
	return r.Clusters.Registry.HandOver(ctx, api.Handover{Project: ownProject, Pins: r.pins.Images})
}

func (r *rig) Attach(ctx context.Context, name string) error {
	_, err := r.Clusters.Attach(ctx, name)
	return err
}

func (r *rig) addCluster(name string) {
	r.fake.AddCluster(name, 1)
	r.fake.Edit(name+"-control-plane", func(c *fakeengine.Container) { c.Exec = r.pods.kubectl })
}

// fakePods is the part of Kubernetes that runs the probes. They end at once.
type fakePods struct {
	mu   sync.Mutex
	pods []corev1.Pod
	// state, if set, says how the pod on a node fares.
	state func(node string) *corev1.ContainerState
}

func (f *fakePods) kubectl(command []string, stdin []byte) *fakeengine.Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case slices.Contains(command, "create"):
		for manifests := json.NewDecoder(bytes.NewReader(stdin)); manifests.More(); {
			var pod corev1.Pod
			if err := manifests.Decode(&pod); err != nil {
				return &fakeengine.Result{Stderr: err.Error(), Code: 1}
			}
			state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
			if f.state != nil && f.state(pod.Spec.NodeName) != nil {
				state = *f.state(pod.Spec.NodeName)
			}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: state}}
			f.pods = append(f.pods, pod)
		}
	case slices.Contains(command, "delete"):
		f.pods = nil
	case slices.Contains(command, "pods"):
		return &fakeengine.Result{Stdout: string(expect.Must(json.Marshal(corev1.PodList{Items: f.pods})))}
	}
	return nil
}

func (r *rig) run(options Options) Report {
	r.t.Helper()
	r.Options = options
	report, err := r.Run(r.t.Context())
	expect.OK(r.t, err)
	return report
}

func (report Report) finding(link string) Finding {
	for _, f := range report.Findings {
		if f.Link == link {
			return f
		}
	}
	return Finding{}
}

// has fails the test unless a link has that status, and parts in its evidence and remedy.
func (r *rig) has(report Report, link string, status Status, parts ...string) {
	r.t.Helper()
	f := report.finding(link)
	if f.Status != status {
		r.t.Fatalf("the link %s is not %q: %+v", link, status, report.Findings)
	}
	expect.Contains(r.t, f.Evidence+"\n"+f.Remedy, parts...)
	if status == Failed && (report.Healthy || f.Remedy == "" || report.Findings[len(report.Findings)-1].Link != link) {
		r.t.Errorf("the doctor did not stop at %s with a remedy: %+v", link, report)
	}
}

// fixes fails the test unless the doctor stops at link, and can repair it.
func (r *rig) fixes(link string, parts ...string) {
	r.t.Helper()
	report := r.run(Options{})
	r.has(report, link, Failed, parts...)
	expect.Equal(r.t, "fixable", report.finding(link).Fixable, true)
	r.has(r.run(Options{Fix: true}), link, Fixed)
	expect.Equal(r.t, "healthy after fixing "+link, r.run(Options{}).Healthy, true)
}

func TestHealthyRunFollowsEveryLinkAndLeavesNothing(t *testing.T) {
	r := newRunningRig(t)
	var seen []string
	report := r.run(Options{Progress: func(f Finding) { seen = append(seen, f.Link) }})
	expect.Equal(t, "healthy", report.Healthy, true)
	expect.Equal(t, "links", strings.Join(seen, " "),
		"engine port container network mtu registry proxy disk clusters nodes containerd hosts.toml route pull fetch configmap lock")
	expect.Equal(t, "pods", len(r.pods.pods), 0)
	expect.Equal(t, "images", len(expect.Must(r.Clusters.Registry.Images(t.Context()))), 0)
}

func TestFixesOnTheHost(t *testing.T) {
	r := newRig(t)
	r.fixes("container", "no container")
	r.fake.Stop(r.name)
	r.fixes("container", "not running")
	r.fake.Edit(r.name, func(c *fakeengine.Container) { c.State = container.StatePaused })
	r.fixes("container", "paused")
	r.fake.Edit(r.name, func(c *fakeengine.Container) { c.Networks = nil })
	r.fixes("network", "not on the kind network")

	t.Setenv("HTTPS_PROXY", "http://user:secret@proxy.test:3128")
	expect.Equal(t, "shows the password", strings.Contains(r.run(Options{}).finding("proxy").Evidence, "secret"), false)
	r.fixes("proxy", "HTTPS_PROXY")
	t.Setenv("HTTPS_PROXY", "")
	r.has(r.run(Options{}), "proxy", Warning, "this shell has none")
}

func TestFaultsThatAreNotKregsToFix(t *testing.T) {
	r := newRig(t)
	fix := Options{Fix: true}
	listener := expect.Must(net.Listen("tcp", r.Clusters.Registry.Address()))
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	r.has(r.run(fix), "port", Failed, "another program")
	listener.Close()

	r.fake.Add(fakeengine.Container{Name: r.name})
	r.has(r.run(fix), "container", Failed, "not made by `kreg up`", "docker rename")
	r.fake.Remove(r.name)

	restore := r.fake.Fail("POST /containers/create", "no space left")
	report := r.run(fix)
	r.has(report, "container", Failed, "fixing that failed", "no space left")
	expect.Equal(t, "fixable", report.finding("container").Fixable, false)
	restore()

	r.fake.SetNetwork("kind", map[string]string{"com.docker.network.driver.mtu": "9000"})
	r.has(r.run(fix), "mtu", Failed, "MTU 9000", "docker network rm kind")
}

func TestNoEngineIsOnlyAWarningBesideARegistry(t *testing.T) {
	r := newRunningRig(t)
	r.Clusters.Engine, r.EngineErr = nil, engine.ErrNone
	r.has(r.run(Options{}), "engine", Warning, "no clusters")
	r.EngineErr = errors.New("permission denied")
	r.has(r.run(Options{}), "engine", Failed, "permission denied")
	r.EngineErr = engine.ErrNone
	r.fake.Stop(r.name)
	r.has(r.run(Options{}), "engine", Failed)
}

func TestFixesOnNodes(t *testing.T) {
	r := newRunningRig(t)
	remove := func(node, path string) { r.fake.Edit(node, func(c *fakeengine.Container) { delete(c.Files, path) }) }
	remove("dev-worker", containerd.HostsDir+"/_default/hosts.toml")
	r.fixes("hosts.toml", "dev-worker", "_default/hosts.toml")
	r.fake.Edit("dev-worker", func(c *fakeengine.Container) { c.Files["/etc/containerd/config.toml"] = "version = 2" })
	r.fixes("containerd", "dev-worker", "config_path")
	r.fake.Edit("dev-worker", func(c *fakeengine.Container) { c.Config.Env = []string{"HTTP_PROXY=http://proxy.test"} })
	r.fixes("containerd", "NO_PROXY")
	r.fake.Edit("dev-worker", func(c *fakeengine.Container) { c.Networks = []string{"other"} })
	r.fixes("route", "dev-worker", "cannot reach")
	remove("dev-control-plane", fakeengine.ConfigMapFile)
	r.fixes("configmap", "not found")

	r.fake.Edit("dev-worker", func(c *fakeengine.Container) { c.Files[containerd.HostsDir+"/corp.test/hosts.toml"] = "mine" })
	r.has(r.run(Options{}), "hosts.toml", Warning, "corp.test")
	r.fake.Stop("dev-worker")
	r.has(r.run(Options{Fix: true}), "nodes", Failed, "docker start dev-worker")
}

func TestProbes(t *testing.T) {
	r := newRunningRig(t)
	restarts := func(node string) int { return r.fake.Container(node).Restarts() }
	r.pods.state = func(node string) *corev1.ContainerState {
		if node != "dev-worker" || restarts(node) > 1 {
			return nil
		}
		return &corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "HTTP response to HTTPS client"}}
	}
	r.fixes("pull", "dev-worker: HTTP response to HTTPS client")
	expect.Equal(t, "restarts of the other node", restarts("dev-control-plane"), 1)

	r.pods.state = func(string) *corev1.ContainerState {
		return &corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "kreg: no such host\nmore"}}
	}
	r.has(r.run(Options{Fix: true}), "fetch", Failed, "no such host", "coredns")
	expect.Equal(t, "pods", len(r.pods.pods), 0)
}

func TestOtherProjectsClustersAreLeftAlone(t *testing.T) {
	r := newRig(t)
	expect.OK(t, r.up(t.Context()))
	r.has(r.run(Options{}), "clusters", Warning, "no kind cluster")
	r.addCluster("theirs")
	r.has(r.run(Options{}), "clusters", Warning, "kreg cluster attach --name theirs")
	other := *r.Clusters
	other.Project = "/src/other"
	expect.Must(other.Attach(t.Context(), "theirs"))
	r.has(r.run(Options{}), "clusters", Warning, "other projects have theirs")

	// Their pins, which this project lacks, make their wiring out of date.
	pin := api.Pin{Name: "quay.io/app:1", Digest: "sha256:" + strings.Repeat("a", 64)}
	expect.OK(t, r.Clusters.Registry.HandOver(t.Context(), api.Handover{Project: other.Project, Pins: []api.Pin{pin}}))
	r.has(r.run(Options{Cluster: "theirs", Fix: true}), "hosts.toml", Fixed)
	r.addCluster("plain")
	r.has(r.run(Options{Cluster: "plain", Fix: true}), "containerd", Fixed)
	owners := map[string]string{}
	for _, c := range expect.Must(r.Clusters.Attached(t.Context())) {
		owners[c.Name] = c.Project
	}
	expect.Equal(t, "owners", owners, map[string]string{"plain": ownProject, "theirs": "/src/other"})

	r.has(r.run(Options{Cluster: "typo"}), "clusters", Failed, `no kind cluster "typo"`)
	r.fake.Fail("/archive", "out of order")
	r.has(r.run(Options{}), "clusters", Failed, "out of order")
}

func TestOldKindProgram(t *testing.T) {
	r := newRig(t)
	expect.OK(t, r.up(t.Context()))
	install := func(output string) {
		script := "#!/bin/sh\necho " + output
		expect.OK(t, os.WriteFile(filepath.Join(os.Getenv("PATH"), "kind"), []byte(script), 0o755))
	}
	install("kind v0.31.0 go1.25.5 linux/amd64")
	r.has(r.run(Options{}), "kind", Warning, "v0.31.0", "default node image", "kreg load")
	r.addCluster("dev")
	expect.OK(t, r.Attach(t.Context(), "dev"))
	report := r.run(Options{})
	r.has(report, "kind", Warning, "fails on dev", "config version: 4")
	expect.Equal(t, "healthy", report.Healthy, true)

	install("kind v0.32.0-alpha+abc go1.26 linux/amd64")
	r.has(r.run(Options{}), "kind", OK)
	install("nonsense")
	r.has(r.run(Options{}), "kind", Warning, "cannot tell", "nonsense")

	install("kind v0.20.0 go1.20 linux/amd64")
	r.fake.Edit("dev-control-plane", func(c *fakeengine.Container) {
		c.Exec = func(command []string, stdin []byte) *fakeengine.Result {
			if command[0] == "containerd" {
				return &fakeengine.Result{Stdout: "version = 2\n[plugins]\n"}
			}
			return r.pods.kubectl(command, stdin)
		}
	})
	r.has(r.run(Options{}), "kind", OK, "into dev")
}

func TestLock(t *testing.T) {
	r := newRig(t)
	expect.OK(t, r.up(t.Context()))
	r.pins.Images = []api.Pin{{Name: "quay.io/app:1", Digest: "sha256:" + strings.Repeat("a", 64)}}
	r.fixes("lock", "not the 1 of kreg.lock")
	expect.OK(t, crane.Push(expect.Must(random.Image(10, 1)), r.Clusters.Registry.Address()+"/quay.io/app:1"))
	r.has(r.run(Options{}), "lock", Warning, "kreg rm quay.io/app:1")
	r.missing = []string{"quay.io/app:1"}
	r.has(r.run(Options{}), "lock", Warning, "has yet to fetch quay.io/app:1")
	expect.OK(t, r.Clusters.Registry.SetSettings(t.Context(), api.Settings{Offline: true}))
	r.has(r.run(Options{}), "lock", Failed, "offline and lacks quay.io/app:1")
	r.pinsErr = errors.New("kreg.lock:1: a merge conflict")
	r.has(r.run(Options{Fix: true}), "lock", Failed, "merge conflict")
}

func TestVerifyNamesTheImagesThatAreDamaged(t *testing.T) {
	r := newRig(t)
	dir := t.TempDir()
	expect.Must(r.Daemon.Up(t.Context(), launcher.Options{DataDir: dir}))
	image := expect.Must(random.Image(100, 1))
	push := func() { expect.OK(t, crane.Push(image, r.Clusters.Registry.Address()+"/app:1")) }
	push()
	verify := Options{Verify: true}
	r.has(r.run(verify), "store", OK, "all 3 files")

	layer := expect.Must(image.Manifest()).Layers[0]
	expect.OK(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, filepath.Join(layer.Digest.Hex, "data")) {
			return os.WriteFile(path, make([]byte, layer.Size), 0o644)
		}
		return err
	}))
	r.has(r.run(verify), "store", Failed, "damaged or lost", "app:1")
	r.has(r.run(verify), "store", Failed, "app:1", "kreg rm")
	expect.Must(r.Clusters.Registry.Remove(t.Context(), api.Removal{Names: []string{"app:1"}}))
	push()
	r.has(r.run(verify), "store", OK)
}
