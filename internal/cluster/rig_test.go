package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
)

// rig is a manager of a real registry, which is the container "kreg" of a fake engine.
type rig struct {
	*Manager
	t    *testing.T
	fake *fakeengine.Engine
	logs *logtest.Hook
	// address is where nodes find the registry.
	address string
}

func newRig(t *testing.T) *rig { return newRigOn(t, fakeengine.Docker) }

func newRigOn(t *testing.T, flavor fakeengine.Flavor) *rig {
	registry := client.Local(inprocess.Start(t, nil).Client.Home().Port)
	fake := fakeengine.Start(t, flavor)
	fake.AddRegistry("kreg", registry.Address())
	log, logs := logtest.NewNullLogger()
	log.SetLevel(logrus.InfoLevel)
	m := &Manager{
		Engine:   fake.Use(),
		Registry: registry,
		State:    statedir.Dir(t.TempDir()),
		Log:      log,
		Project:  "/src/a",
		Kind:     fakeengine.Kind{Engine: fake},
	}
	return &rig{Manager: m, t: t, fake: fake, logs: logs, address: fmt.Sprint("kreg:", registry.Home().Port)}
}

// attachNew adds a cluster and attaches it for a project.
func (r *rig) attachNew(name string, workers int, project string) Cluster {
	r.t.Helper()
	r.fake.AddCluster(name, workers)
	m := *r.Manager
	m.Project = project
	c, err := m.Attach(r.t.Context(), name)
	expect.OK(r.t, err)
	return c
}

// owners returns the project of each attached cluster.
func (r *rig) owners() map[string]string {
	r.t.Helper()
	clusters, err := r.Attached(r.t.Context())
	expect.OK(r.t, err)
	owners := map[string]string{}
	for _, c := range clusters {
		owners[c.Name] = c.Project
	}
	return owners
}

func (r *rig) refreshAll() {
	r.t.Helper()
	expect.OK(r.t, r.Refresh(r.t.Context(), expect.Must(r.Attached(r.t.Context()))))
}

func (r *rig) hostsFile(node, host string) string {
	return r.fake.Container(node).Files[containerd.HostsDir+"/"+host+"/hosts.toml"]
}

// fallsBack reports whether a node may go on to the real registry.
func (r *rig) fallsBack(node string) bool {
	return !strings.Contains(r.hostsFile(node, "_default"), "server = ")
}

func (r *rig) setFile(node, path, content string) {
	r.fake.Edit(node, func(c *fakeengine.Container) { c.Files[path] = content })
}

func (r *rig) logged() string {
	var lines []string
	for _, entry := range r.logs.AllEntries() {
		lines = append(lines, entry.Message)
	}
	return strings.Join(lines, "\n")
}
