package workspace

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
)

// miss asks for an image as a node of the cluster "one" does, and must not get it.
func (m *machine) miss(dir, name string) {
	m.t.Helper()
	c := m.daemon.With(client.Session{Project: dir})
	asNode := func(header http.Header) { header.Set(api.ClusterHeader, "one") }
	ref := c.Reference(expect.Must(c.Home().Parse(name)))
	if _, err := remote.Head(ref, c.Options(m.t.Context(), client.Recorded, asNode)...); err == nil {
		m.t.Fatalf("%s was served", name)
	}
}

func (m *machine) push(name string) {
	m.t.Helper()
	ref := m.daemon.Reference(expect.Must(m.daemon.Home().Parse(name)))
	image := expect.Must(random.Image(64, 1))
	expect.OK(m.t, remote.Push(ref, image, m.daemon.Options(m.t.Context(), client.AsPushed)...))
}

func hints(r report.Report) map[string]string {
	byName := map[string]string{}
	for _, miss := range r.Misses {
		byName[miss.Name] = miss.Hint
	}
	return byName
}

func TestAnImageThatWasNeverLoadedLeadsToLoad(t *testing.T) {
	const built, pulled = "quay.io/t/operator:dev", "quay.io/t/tool:1"
	m := newMachine(t)
	m.engine.AddImage(fakeengine.Image{Tags: []string{built}})
	m.engine.AddImage(fakeengine.Image{Tags: []string{pulled}, Digests: []string{"quay.io/t/tool@sha256:" + strings.Repeat("a", 64)}})
	dir := m.project()
	m.attach(dir, "one")

	m.miss(dir, built)
	expect.Contains(t, m.report(dir, "").Problems[0].Message, "kreg load "+built)

	m.reset(dir, "")
	m.up(dir, UpOptions{Offline: new(true)})
	m.miss(dir, built)
	m.miss(dir, pulled)
	offline := m.report(dir, "")
	expect.Equal(t, "the cure", offline.Problems[0].Message,
		"was refused offline; the engine has it, but it was never loaded: run `kreg load "+built+"`")
	expect.Contains(t, offline.Problems[1].Message, "kreg pull "+pulled)
	expect.Must(m.lock(dir, LockOptions{}))
	expect.Contains(t, m.messages(), built+" was asked for but not served; the engine has it")

	m.push(built)
	expect.Equal(t, "the misses once it is loaded", hints(m.report(dir, "")), map[string]string{pulled: ""})
}

func TestAnImageThatKregGaveTheEngineIsNoBuild(t *testing.T) {
	m := newMachine(t)
	m.engine.AddImage(fakeengine.Image{Tags: []string{db, "quay.io/t/db:kreg-" + strings.Repeat("a", 32)}})
	dir := m.project()
	m.attach(dir, "one")
	m.miss(dir, db)
	expect.Equal(t, "the hints", hints(m.report(dir, "")), map[string]string{db: ""})
}

func TestAMissOfAnOwnNameIsReportedAndFailsNoCheck(t *testing.T) {
	m := newMachine(t)
	built, unknown := m.daemon.Home().Host()+"/app:1", m.daemon.Home().Host()+"/other:1"
	m.engine.AddImage(fakeengine.Image{Tags: []string{"app:1"}})
	dir := m.project()
	m.attach(dir, "one")
	m.miss(dir, built)
	m.miss(dir, unknown)

	r := m.report(dir, "")
	expect.Equal(t, "the rows", len(r.Pulls), 2)
	expect.Equal(t, "the problems", problems(r), nil)
	expect.Contains(t, hints(r)[built], "`kreg load app:1`")
	expect.Contains(t, hints(r)[unknown], "push it")

	m.push(built)
	m.pull("one", built)
	sources := map[string]api.Source{}
	for _, row := range m.report(dir, "").Pulls {
		sources[row.Name] += row.Source
	}
	expect.Equal(t, "the rows after the retry", sources, map[string]api.Source{"app:1": api.FromPush, "other:1": api.Failed})
}

func TestANameOneLetterFromAPinGetsAHint(t *testing.T) {
	m := newMachine(t)
	dir := m.project(db + "@" + m.publish("t/db:1"))
	m.attach(dir, "one")
	m.miss(dir, "quay.io/t/dbb:1")
	m.miss(dir, "quay.io/t/dbbb:1")

	got := hints(m.report(dir, ""))
	expect.Contains(t, got["quay.io/t/dbb:1"], "did you mean "+db)
	expect.Equal(t, "the hint two letters away", got["quay.io/t/dbbb:1"], "")

	expect.Error(t, m.tryPull(dir, "quay.io/t/dc:1"), "404")
	expect.Contains(t, m.messages(), "quay.io/t/dc:1 was not served; did you mean "+db)
}

func (m *machine) tryPull(dir, name string) error {
	return m.try(dir, func(ctx context.Context, w *Workspace) error {
		_, err := w.Pull(ctx, PullOptions{Names: []string{name}})
		return err
	})
}

func TestAnUpstreamThatIsDownGetsANextStep(t *testing.T) {
	const step = "name a mirror under upstreams:"
	m := newMachine(t)
	dir := m.project()
	m.attach(dir, "one")
	if err := m.tryPull(dir, db); strings.Contains(err.Error(), step) {
		t.Errorf("a 404 was taken for an outage: %v", err)
	}

	m.quay.Stop()
	expect.Error(t, m.tryPull(dir, db), step)
	m.miss(dir, db)
	expect.Contains(t, m.report(dir, "").Problems[0].Message, step)
}

func TestListClusters(t *testing.T) {
	m := newMachine(t)
	dir := m.project()
	m.attach(dir, "one")
	m.engine.AddCluster("plain", 1)
	m.engine.Stop("plain-worker")

	got := result(m, dir, func(ctx context.Context, w *Workspace) ([]ListedCluster, error) { return w.ListClusters(ctx) })
	expect.Equal(t, "the clusters", got, []ListedCluster{
		{Name: "one", Context: "kind-one", Nodes: []string{nodeOf("one")}, Running: 1, Attached: true, Project: dir},
		{Name: "plain", Context: "kind-plain", Nodes: []string{nodeOf("plain"), "plain-worker"}, Running: 1},
	})
}
