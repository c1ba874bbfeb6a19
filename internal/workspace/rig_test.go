package workspace

import (
	"context"
	"errors"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/pelletier/go-toml/v2"
	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestMain(m *testing.M) { os.Exit(expect.NoInternet(m.Run)) }

// machine is a daemon, a fake engine that shows it as a container, and a mock of quay.io.
type machine struct {
	t      *testing.T
	daemon *client.Client
	engine *fakeengine.Engine
	quay   *mockregistry.Server
	state  statedir.Dir
	log    *logrus.Logger
	logged *logtest.Hook
}

func newMachine(t *testing.T) *machine {
	m := &machine{
		t:      t,
		engine: fakeengine.Start(t, fakeengine.Docker),
		quay:   mockregistry.Start(t, mockregistry.Options{}),
		state:  statedir.Dir(t.TempDir()),
	}
	m.daemon = client.Local(inprocess.Start(t, map[string]string{"quay.io": m.quay.URL}).Client.Home().Port)
	m.engine.AddRegistry("shared-kreg", m.daemon.Address())
	m.engine.Use()
	m.log, m.logged = logtest.NewNullLogger()
	return m
}

// project makes a folder with a kreg.lock of these pins.
func (m *machine) project(pins ...string) string {
	dir := m.t.TempDir()
	m.pin(dir, pins...)
	return dir
}

func (m *machine) pin(dir string, pins ...string) {
	lock := "version: 1\nimages:\n"
	for _, pin := range pins {
		lock += "  - " + pin + "\n"
	}
	expect.Files(m.t, dir, map[string]string{"kreg.lock": lock})
}

// publish moves a tag of quay.io, such as "t/db:1", to a new image and returns its digest.
func (m *machine) publish(ref string) string {
	return expect.Must(m.quay.Image(ref).Digest()).String()
}

// try is one command in dir.
func (m *machine) try(dir string, command func(context.Context, *Workspace) error) error {
	w := Open(Options{
		Dir:   dir,
		Port:  m.daemon.Home().Port,
		State: m.state,
		Kind:  fakeengine.Kind{Engine: m.engine},
		Log:   m.log,
	})
	commandErr := command(m.t.Context(), w)
	return errors.Join(commandErr, w.Close(m.t.Context()))
}

// result is one command in dir, which must succeed.
func result[T any](m *machine, dir string, command func(context.Context, *Workspace) (T, error)) (value T) {
	m.t.Helper()
	expect.OK(m.t, m.try(dir, func(ctx context.Context, w *Workspace) (err error) {
		value, err = command(ctx, w)
		return err
	}))
	return value
}

// attach adds a cluster of one node, and attaches it from dir.
func (m *machine) attach(dir, name string) {
	m.t.Helper()
	if !slices.Contains(m.engine.Containers(), nodeOf(name)) {
		m.engine.AddCluster(name, 0)
	}
	result(m, dir, func(ctx context.Context, w *Workspace) (Cluster, error) { return w.AttachCluster(ctx, name) })
}

func (m *machine) up(dir string, options UpOptions) Status {
	m.t.Helper()
	return result(m, dir, func(ctx context.Context, w *Workspace) (Status, error) { return w.Up(ctx, options) })
}

func (m *machine) status(dir string) Status {
	m.t.Helper()
	return result(m, dir, func(ctx context.Context, w *Workspace) (Status, error) { return w.Status(ctx) })
}

func (m *machine) report(dir, cluster string) report.Report {
	m.t.Helper()
	return result(m, dir, func(ctx context.Context, w *Workspace) (report.Report, error) { return w.Report(ctx, cluster) })
}

func (m *machine) reset(dir, cluster string) {
	m.t.Helper()
	expect.OK(m.t, m.try(dir, func(ctx context.Context, w *Workspace) error { return w.ResetRecord(ctx, cluster) }))
}

// lock returns the names that it adds, moves or drops.
func (m *machine) lock(dir string, options LockOptions) (changed []string, err error) {
	err = m.try(dir, func(ctx context.Context, w *Workspace) error {
		result, err := w.Lock(ctx, options)
		if err != nil {
			return err
		}
		for _, change := range result.Changes {
			changed = append(changed, change.Name)
		}
		return nil
	})
	return changed, err
}

func nodeOf(cluster string) string { return cluster + "-control-plane" }

func (m *machine) hostsFile(cluster string) string {
	return m.engine.Container(nodeOf(cluster)).Files[containerd.HostsDir+"/_default/hosts.toml"]
}

// pull asks for an image with the headers of a cluster's hosts.toml, and returns its digest.
func (m *machine) pull(cluster, name string) string {
	m.t.Helper()
	var hosts struct {
		Host map[string]struct{ Header map[string]string }
	}
	expect.OK(m.t, toml.Unmarshal([]byte(m.hostsFile(cluster)), &hosts))
	asNode := func(header http.Header) {
		for _, mirror := range hosts.Host {
			for key, value := range mirror.Header {
				header.Set(key, value)
			}
		}
	}
	ref := m.daemon.Reference(expect.Must(m.daemon.Home().Parse(name)))
	served, err := remote.Get(ref, m.daemon.Options(m.t.Context(), client.Recorded, asNode)...)
	expect.OK(m.t, err)
	return served.Digest.String()
}

// forgotten counts how often a cluster's node was told to forget a tag.
func (m *machine) forgotten(cluster, name string) (count int) {
	for _, told := range m.engine.Container(nodeOf(cluster)).Forgotten() {
		if told == name {
			count++
		}
	}
	return count
}

// unwireProject leaves a node as a kreg from before projects wired it.
func (m *machine) unwireProject(cluster string) {
	mention := regexp.MustCompile(`(?m)^\s*(Kreg-Project =|"project":).*\n`)
	m.engine.Edit(nodeOf(cluster), func(node *fakeengine.Container) {
		for path, content := range node.Files {
			node.Files[path] = mention.ReplaceAllString(content, "")
		}
	})
}

func (m *machine) messages() string {
	var lines []string
	for _, entry := range m.logged.AllEntries() {
		lines = append(lines, entry.Message)
	}
	return strings.Join(lines, "\n")
}

func problems(r report.Report) (names []string) {
	for _, problem := range r.Problems {
		names = append(names, problem.Name)
	}
	return names
}
