package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/kindcfg"
)

func TestAttachWiresEveryNodeOnce(t *testing.T) {
	for _, flavor := range fakeengine.Flavors() {
		t.Run(string(flavor), func(t *testing.T) {
			r := newRigOn(t, flavor)
			c := r.attachNew("dev", 1, "/src/my app")
			expect.Must(r.Attach(t.Context(), "dev"))
			expect.Equal(t, "the project", c.Project, "/src/my app")
			expect.Equal(t, "the registry's networks", r.fake.Container("kreg").Networks, []string{"kind"})
			for _, node := range []string{"dev-control-plane", "dev-worker"} {
				expect.Contains(t, r.hostsFile(node, "_default"), "http://"+r.address, "Kreg-Cluster = 'dev'", "Kreg-Project = '/src/a'")
				expect.Contains(t, r.fake.Container(node).Files["/"+configPath], containerd.HostsDir)
				expect.Equal(t, "restarts of containerd", r.fake.Container(node).Restarts(), 1)
			}
			expect.Equal(t, "the ConfigMap", expect.Must(r.PublishedHosting(t.Context(), c)), r.Hosting(r.address))
		})
	}
}

func TestAttachRefusals(t *testing.T) {
	r := newRigOn(t, fakeengine.Podman)
	_, err := r.Attach(t.Context(), "dev")
	expect.Error(t, err, `no kind cluster "dev"`, "kreg cluster create")
	r.fake.AddCluster("dev", 1)
	_, err = r.Attach(t.Context(), "dve")
	expect.Error(t, err, "choose one of dev")
	expect.Equal(t, "is ErrNotFound", errors.Is(err, ErrNotFound), true)

	other := inprocess.Start(t, nil).Client
	r.fake.AddRegistry("other", other.Address())
	expect.OK(t, r.Engine.Join(t.Context(), "other", "kind"))
	for address, want := range map[string]string{
		"nowhere:5001":                          "cannot reach the registry at nowhere:5001: Name or service not known",
		fmt.Sprint("other:", other.Home().Port): "is not this registry",
		"no-port":                               "--node-address takes HOST:PORT",
	} {
		r.NodeAddress = address
		_, err = r.Attach(t.Context(), "dev")
		expect.Error(t, err, want)
	}
	r.NodeAddress = ""
	r.fake.Remove("kreg")
	_, err = r.Attach(t.Context(), "dev")
	expect.Error(t, err, "not a container of this engine")
	r.fake.Stop("dev-worker")
	_, err = r.Attach(t.Context(), "dev")
	expect.Error(t, err, "`podman start dev-worker`")
	expect.Equal(t, "the node's files", r.fake.Container("dev-control-plane").Files, map[string]string{"/" + configPath: "version = 2\n"})
}

func TestClusterKeepsItsAddressWhileThatWorks(t *testing.T) {
	r := newRig(t)
	r.fake.AddRegistry("alias", r.Registry.Address())
	expect.OK(t, r.Engine.Join(t.Context(), "alias", "kind"))
	alias := strings.Replace(r.address, "kreg", "alias", 1)
	r.NodeAddress = alias
	r.attachNew("dev", 0, r.Project)

	r.NodeAddress = ""
	expect.Must(r.Attach(t.Context(), "dev"))
	expect.Contains(t, r.hostsFile("dev-control-plane", "_default"), alias)
	r.fake.Remove("alias")
	expect.Must(r.Attach(t.Context(), "dev"))
	expect.Contains(t, r.hostsFile("dev-control-plane", "_default"), r.address)
	expect.Contains(t, r.logged(), "no longer finds the registry at "+alias)
}

func TestRefusedConfigIsPutBack(t *testing.T) {
	r := newRig(t)
	r.fake.AddCluster("dev", 0)
	r.fake.Edit("dev-control-plane", func(c *fakeengine.Container) {
		c.Exec = func(command []string, _ []byte) *fakeengine.Result {
			if fakeengine.IsRestart(command) && r.fake.Container("dev-control-plane").Restarts() == 1 {
				return &fakeengine.Result{Stderr: "invalid plugin config", Code: 1}
			}
			return nil
		}
	})
	_, err := r.Attach(t.Context(), "dev")
	expect.Error(t, err, "old configuration was put back", "invalid plugin config")
	node := r.fake.Container("dev-control-plane")
	expect.Equal(t, "config.toml", node.Files["/"+configPath], "version = 2\n")
	expect.Equal(t, "restarts", node.Restarts(), 2)
	expect.Equal(t, "attached clusters", r.owners(), map[string]string{})
}

func TestAnotherConfigPathIsAdopted(t *testing.T) {
	r := newRig(t)
	r.fake.AddCluster("dev", 0)
	r.setFile("dev-control-plane", "/"+configPath, strings.Replace("version = 2\n"+containerd.ConfigPatch, containerd.HostsDir, "/etc/mine", 1))
	r.setFile("dev-control-plane", "/etc/mine/corp.test/hosts.toml", "mine")
	expect.Must(r.Attach(t.Context(), "dev"))
	expect.Equal(t, "the user's file", r.hostsFile("dev-control-plane", "corp.test"), "mine")
	expect.Contains(t, r.logged(), "own hosts.toml for corp.test")
}

func TestNoExecBeforeTheNodeHasBooted(t *testing.T) {
	r := newRig(t)
	r.fake.AddCluster("dev", 0)
	r.fake.Edit("dev-control-plane", func(c *fakeengine.Container) { c.Log, c.StartedAt = "starting init\r\n", time.Now() })
	done := make(chan error)
	go func() {
		_, err := r.Attach(t.Context(), "dev")
		done <- err
	}()
	expect.Eventually(t, time.Minute, "a second look at the log", func() bool { return len(r.fake.Requests("/logs")) > 1 })
	expect.Equal(t, "commands so far", len(r.fake.Container("dev-control-plane").Commands), 0)
	r.fake.Edit("dev-control-plane", func(c *fakeengine.Container) { c.Log += fakeengine.BootLog })
	expect.OK(t, <-done)
}

func TestAttachedSaysWhoseEachClusterIs(t *testing.T) {
	r := newRig(t)
	r.fake.AddCluster("plain", 0)
	r.attachNew("a", 2, "/src/a")
	b := r.attachNew("b", 0, "/src/b")
	r.attachNew("none", 0, api.NoProject)
	r.fake.Stop("a-control-plane")
	execs, reads := len(r.fake.Requests("/exec")), len(r.fake.Requests("/archive"))
	expect.Equal(t, "owners", r.owners(), map[string]string{"a": "/src/a", "b": "/src/b", "none": api.NoProject})
	expect.Equal(t, "execs", len(r.fake.Requests("/exec"))-execs, 0)
	expect.Equal(t, "files read", len(r.fake.Requests("/archive"))-reads, 4)

	expect.OK(t, r.Assign(t.Context(), b, "/src/c"))
	// The list that Refresh is given may be older than the assignment.
	expect.OK(t, r.Refresh(t.Context(), []Cluster{b}))
	expect.Equal(t, "the new owner", r.owners()["b"], "/src/c")
	expect.Contains(t, r.hostsFile("b-control-plane", "_default"), "Kreg-Project = '/src/c'")
}

func TestEngineErrorIsNotAnEmptyList(t *testing.T) {
	r := newRig(t)
	r.attachNew("dev", 0, r.Project)
	for _, request := range []string{"GET /containers/json", "/archive", "GET /containers/dev"} {
		restore := r.fake.Fail(request, "out of order")
		_, err := r.Attached(t.Context())
		expect.Error(t, err, "out of order")
		restore()
	}
}

func TestNodeThatIsBeingDeletedIsLeftOut(t *testing.T) {
	r := newRig(t)
	r.attachNew("deleted", 0, r.Project)
	r.attachNew("dying", 0, r.Project)
	r.fake.Before("deleted-control-plane/archive", func() { r.fake.Remove("deleted-control-plane") })
	r.fake.Edit("dying-control-plane", func(c *fakeengine.Container) { c.State = container.StateRemoving })
	r.fake.Fail("dying-control-plane/archive", "RWLayer is unexpectedly nil")
	expect.Equal(t, "owners", r.owners(), map[string]string{})
}

func TestRefreshFollowsTheSettings(t *testing.T) {
	r := newRig(t)
	r.attachNew("dev", 1, r.Project)
	expect.Equal(t, "falls back online", r.fallsBack("dev-control-plane"), true)
	r.fake.Stop("dev-worker")
	expect.OK(t, r.Registry.SetSettings(t.Context(), api.Settings{Offline: true}))
	r.refreshAll()
	expect.Equal(t, "falls back offline", r.fallsBack("dev-control-plane"), false)
	expect.Contains(t, r.logged(), "dev-worker is not running")
}

// releasedRecord is a node's record as the first release wrote it.
const releasedRecord = `{
  "version": 1,
  "wiring": {
    "host": "localhost:PORT",
    "endpoint": "elsewhere:5000",
    "cluster": "old",
    "fallback": true,
    "legacy": {
      "mirrors": {
        "docker.io": [
          "https://mirror.test"
        ]
      },
      "tls": {
        "mirror.test": {
          "skipVerify": true
        }
      }
    }
  }
}`

func TestRecordOfTheFirstReleaseOpensWhole(t *testing.T) {
	const node = "old-control-plane"
	r := newRig(t)
	r.fake.AddCluster("old", 0)
	record := strings.Replace(releasedRecord, "localhost:PORT", r.Registry.Home().Host(), 1)
	r.setFile(node, "/"+r.recordPath(), record)
	expect.Equal(t, "owners", r.owners(), map[string]string{"old": ""})

	r.refreshAll()
	expect.Equal(t, "the record", r.fake.Container(node).Files["/"+r.recordPath()], record)
	expect.Equal(t, "names a project", strings.Contains(r.hostsFile(node, "_default"), api.ProjectHeader), false)

	expect.OK(t, r.Assign(t.Context(), expect.Must(r.Get(t.Context(), "old")), "/src/a"))
	expect.Contains(t, r.hostsFile(node, "docker.io"), "elsewhere:5000", "https://mirror.test", "skip_verify", "/src/a")
	expect.Contains(t, r.fake.Container(node).Files["/"+r.recordPath()], `"version": 1`)
}

func TestDamagedRecordIsWrittenAgain(t *testing.T) {
	r := newRig(t)
	r.attachNew("dev", 0, r.Project)
	r.setFile("dev-control-plane", "/"+r.recordPath(), "")
	r.refreshAll()
	expect.Contains(t, r.fake.Container("dev-control-plane").Files["/"+r.recordPath()], r.address)
}

func TestEachProjectMountsItsOwnFolder(t *testing.T) {
	r := newRig(t)
	folders := map[string]string{}
	for _, name := range []string{"a", "b"} {
		r.Project = "/src/" + name
		config := expect.Must(kindcfg.Parse([]byte("kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nname: " + name)))
		expect.OK(t, r.Mount(t.Context(), config, r.address))
		forKind := expect.Must(config.Cluster())
		expect.OK(t, r.Kind.Create(forKind, "", 0))
		folders[name] = forKind.Nodes[0].ExtraMounts[0].HostPath
	}
	expect.Equal(t, "owners", r.owners(), map[string]string{"a": "/src/a", "b": "/src/b"})

	expect.OK(t, r.Registry.SetSettings(t.Context(), api.Settings{Offline: true}))
	expect.OK(t, r.Refresh(t.Context(), nil))
	// Another project takes b, and must not change the folder that b was made with.
	expect.OK(t, r.Assign(t.Context(), expect.Must(r.Get(t.Context(), "b")), "/src/c"))
	expect.Equal(t, "owners", r.owners(), map[string]string{"a": "/src/a", "b": "/src/c"})
	for name, folder := range folders {
		text := expect.Must(os.ReadFile(filepath.Join(folder, "_default", "hosts.toml")))
		expect.Contains(t, string(text), "server = ", "Kreg-Project = '/src/"+name+"'")
	}
}

func TestForgetReachesOnlyTheGivenClusters(t *testing.T) {
	r := newRig(t)
	a := r.attachNew("a", 1, "/src/a")
	r.attachNew("b", 0, "/src/b")
	var tags []imageref.Ref
	for i := range 2000 {
		tags = append(tags, expect.Must(imageref.FromString(fmt.Sprint("quay.io/org/app:", i))))
	}
	// This node goes away between the listing and the command.
	r.fake.Before("POST /containers/a-worker/exec", func() { r.fake.Stop("a-worker") })
	expect.OK(t, r.Forget(t.Context(), []Cluster{a}, tags))

	node := r.fake.Container("a-control-plane")
	expect.Equal(t, "names", len(node.Forgotten()), 4*len(tags))
	expect.Contains(t, strings.Join(node.Forgotten(), " ")+" ", " quay.io/org/app:1999 ", r.Registry.Home().Host()+"/quay.io/org/app:0 ")
	for _, command := range node.Commands {
		if size := len(strings.Join(command, " ")); size > 128<<10 {
			t.Errorf("a command line has %d bytes", size)
		}
	}
	expect.Equal(t, "names on the other cluster", len(r.fake.Container("b-control-plane").Forgotten()), 0)
}

func TestForgetReportsAnEngineThatFails(t *testing.T) {
	r := newRig(t)
	c := r.attachNew("dev", 0, r.Project)
	r.fake.Fail("/containers/dev", "out of order")
	err := r.Forget(t.Context(), []Cluster{c}, []imageref.Ref{{Repository: "app", Tag: "1"}})
	expect.Error(t, err, "may still get the old image", "dev-control-plane", "out of order")
}

func TestEachClusterFollowsItsOwnProject(t *testing.T) {
	r := newRig(t)
	r.attachNew("a", 0, "/src/a")
	r.attachNew("b", 0, "/src/b")
	pins := []api.Pin{{Name: "quay.io/app:1", Digest: "sha256:" + strings.Repeat("a", 64)}}
	expect.OK(t, r.Registry.HandOver(t.Context(), api.Handover{Project: "/src/a", Pins: pins}))
	expect.OK(t, r.Registry.HandOver(t.Context(), api.Handover{Project: "/src/b", Settings: &api.Settings{Direct: []string{"corp.test"}}}))
	r.refreshAll()
	expect.Equal(t, "a falls back", r.fallsBack("a-control-plane"), false)
	expect.Equal(t, "b falls back", r.fallsBack("b-control-plane"), true)
	expect.Equal(t, "a's direct host", r.hostsFile("a-control-plane", "corp.test"), "")
	expect.Contains(t, r.hostsFile("b-control-plane", "corp.test"), containerd.Banner)
}
