package server_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// as returns k for requests that name a project.
func (k *kreg) as(project string) *kreg {
	named := *k
	named.Client = k.With(client.Session{Project: project})
	return &named
}

// warnings returns k with a list that collects the warnings that it is sent.
func (k *kreg) warnings() (*kreg, *[]string) {
	var warnings []string
	warned := *k
	warned.Client = k.With(client.Session{Project: k.Project(), Warn: func(text string) { warnings = append(warnings, text) }})
	return &warned, &warnings
}

// handOver gives a project the revision "1", and returns k as that project.
func (k *kreg) handOver(project string, settings *api.Settings, pins ...api.Pin) *kreg {
	check(k.HandOver(k.t.Context(), api.Handover{Project: project, Revision: "1", Settings: settings, Pins: pins}))
	return k.as(project)
}

func (k *kreg) revision() string { return expect.Must(k.Status(k.t.Context())).Handover.Revision }

func pinOf(name string, content digester) api.Pin {
	return api.Pin{Name: name, Digest: digestOf(content)}
}

// resolve returns the digest that a node of cluster gets for quay.io/t/app:1.
func (k *kreg) resolve(cluster string) string {
	k.t.Helper()
	answer := k.want(200, "HEAD", "/v2/t/app/manifests/1?ns=quay.io", "", api.ClusterHeader, cluster)
	return answer.header.Get("Docker-Content-Digest")
}

func withLogin(settings api.Settings, username, password string) *api.Settings {
	for host, u := range settings.Upstreams {
		u.Credentials = &api.Credentials{Username: username, Password: password}
		settings.Upstreams[host] = u
	}
	return &settings
}

func TestEachProjectHasItsOwnPinsAndRecord(t *testing.T) {
	t.Parallel()
	const name, oddFolder = "quay.io/t/app:1", "/src/b 100%/é\n"
	k, mock := startCache(t, cache.Options{})
	first, second, latest := mock.Image("t/app:1"), mock.Image("t/app:1"), mock.Image("t/app:1")
	k.handOver("/src/a", nil, pinOf(name, first))
	k.handOver(oddFolder, nil, pinOf(name, second))
	k = k.restart()

	k.as("/src/a").wantPull(name, first)
	k.wantPull(name, second)
	k.as("/src/unknown").wantPull(name, latest)
	k.as(api.NoProject).wantPull(name, latest)
	k = k.restart()
	for project, want := range map[string]digester{"/src/a": first, oddFolder: second, "/src/unknown": latest} {
		pulls := expect.Must(k.as(project).Pulls(t.Context()))
		expect.Equal(t, "rows of "+project, len(pulls), 1)
		expect.Equal(t, "digest of "+project, pulls[0].Digest, digestOf(want))
	}
	expect.Contains(t, k.want(200, "GET", "/", "").body, "/src/a<", "/src/unknown<", "outside any project")

	status := expect.Must(k.as("/src/a").Status(t.Context()))
	expect.Equal(t, "handover", status.Handover, &api.HandoverStatus{Revision: "1", Last: oddFolder, Unowned: 1})
	expect.Equal(t, "handover, unnamed", expect.Must(k.Status(t.Context())).Handover, nil)
	k.handOver("", nil)
	k.wantPull(name, latest)
	k.want(400, "GET", "/v2/app/manifests/1", "", api.ProjectHeader, "%zz")
	k.want(400, "GET", api.StatusPath, "", api.ProjectHeader, strings.Repeat("x", 5000))
}

func TestClusterThatNamesNoProjectStaysWithItsFirst(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	first, second, latest := mock.Image("t/app:1"), mock.Image("t/app:1"), mock.Image("t/app:1")
	expect.Equal(t, "before any project", k.resolve("old"), digestOf(latest))
	a := k.handOver("/a", nil, pinOf("quay.io/t/app:1", first))
	expect.Equal(t, "with the first project", k.resolve("old"), digestOf(first))
	check(a.ResetPulls(t.Context()))
	k.handOver("/b", nil, pinOf("quay.io/t/app:1", second))
	k = k.restart()
	expect.Equal(t, "after another handover", k.resolve("old"), digestOf(first))
	expect.Equal(t, "another cluster", k.resolve("new"), digestOf(second))

	k.as("/b").resolve("old")
	expect.Equal(t, "after it has named another", k.resolve("old"), digestOf(second))
	k.as(api.NoProject).resolve("old")
	check(k.HandOver(t.Context(), api.Handover{Project: "/c", Adopt: true}))
	k.handOver("/a", nil, pinOf("quay.io/t/app:1", first))
	expect.Equal(t, "after its rows were adopted", k.resolve("old"), digestOf(latest))
}

func TestManyUnknownProjectsAndClustersLoseNoRow(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	k.push("quay.io/t/app:1", newImage())
	const projects = 40 // more than stay in memory
	for i := range 1100 {
		k.as(fmt.Sprint("/p", i*projects/1100)).resolve(fmt.Sprint("c", i))
	}
	k = k.restart()
	rows := 0
	for i := range projects {
		rows += len(k.as(fmt.Sprint("/p", i)).record())
	}
	expect.Equal(t, "rows", rows, 1100)
	clusters := expect.Must(os.ReadFile(filepath.Join(k.opts.Dir, "kreg/clusters.json")))
	expect.Equal(t, "clusters remembered", strings.Count(string(clusters), `"name"`), 1000)
}

func TestLoginServesOnlyItsProject(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{Username: "ci", Password: "hunter2"})
	k := start(t, server.Options{})
	a := k.handOver("/a", withLogin(mapped("quay.io", mock.URL), "ci", "hunter2"))
	b := k.handOver("/b", new(mapped("quay.io", mock.URL)))
	a.wantPull("quay.io/t/app:1", mock.Image("t/app:1"))
	second := mock.Image("t/app:2")
	b.want(404, "GET", "/v2/quay.io/t/app/manifests/2", "")

	k.handOver("/a", new(mapped("quay.io", mock.URL)))
	k.handOver("/a", nil)
	overridden := mapped("quay.io", mock.URL+"/")
	overridden.Overrides = map[string]string{"quay.io": mock.URL + "/"}
	check(a.SetSettings(t.Context(), overridden))
	b.want(404, "GET", "/v2/quay.io/t/app/manifests/2", "")
	a.wantPull("quay.io/t/app:2", second)

	k.prune(api.Prune{Forget: []string{"/a"}})
	expect.Equal(t, "the forgotten record", k.restart().as("/a").record(), nil)
	for _, path := range filesIn(k.opts.Dir, "kreg") {
		if strings.Contains(string(expect.Must(os.ReadFile(path))), "hunter2") {
			t.Errorf("%s still has the login", path)
		}
	}
}

func TestSettingsGoBackToTheLayerThatTheyCameFrom(t *testing.T) {
	t.Parallel()
	const base, own, override, overlay = "http://127.0.0.1:1", "http://127.0.0.1:2", "http://127.0.0.1:3", "http://127.0.0.1:4"
	k := start(t, server.Options{Overlay: mapped("d.test", overlay)})
	settings := mapped("a.test", base, "b.test", base)
	settings.Direct, settings.Parent = []string{"base.test"}, &api.Upstream{URL: base}
	check(k.SetSettings(t.Context(), settings))
	p := k.handOver("/p", new(mapped("b.test", own, "c.test", own, "d.test", own)))
	change := func(edit func(*api.Settings)) {
		settings := expect.Must(p.Settings(t.Context()))
		edit(&settings)
		check(p.SetSettings(t.Context(), settings))
	}
	upstreams := func(of *kreg) map[string]api.Upstream { return expect.Must(of.Settings(t.Context())).Upstreams }

	change(func(s *api.Settings) {
		s.Offline, s.Overrides = true, map[string]string{"c.test": override}
		s.Upstreams["c.test"] = api.Upstream{URL: override}
	})
	expect.Equal(t, "in force", upstreams(p), mapped("a.test", base, "b.test", own, "c.test", override, "d.test", overlay).Upstreams)
	expect.Equal(t, "for others", upstreams(k.as("/q")), mapped("a.test", base, "b.test", base, "c.test", override, "d.test", overlay).Upstreams)
	expect.Equal(t, "offline for others", expect.Must(k.as("/q").Status(t.Context())).Offline, true)
	change(func(s *api.Settings) {
		delete(s.Overrides, "c.test")
		delete(s.Upstreams, "c.test")
	})
	expect.Equal(t, "revision after changes of the daemon's", p.revision(), "1")

	k.handOver(api.NoProject, &api.Settings{})
	k.opts.Overlay = api.Settings{}
	k = k.restart()
	p = k.as("/p")
	want := mapped("b.test", own, "c.test", own, "d.test", own)
	want.Offline = true
	expect.Equal(t, "the project's alone", expect.Must(p.Settings(t.Context())), want)

	k.handOver(api.NoProject, &settings)
	check(p.SetSettings(t.Context(), api.Settings{}))
	expect.Equal(t, "after a reset", expect.Must(p.Settings(t.Context())), api.Settings{})
	expect.Equal(t, "revision after a change of its own", p.revision(), "")
}

func TestBadHandoverChangesNothing(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{Overlay: mapped("quay.io", "http://127.0.0.1:1")})
	pin := pinOf("quay.io/t/app:1", newImage())
	a := k.handOver("/a", nil, pin)
	for want, handover := range map[string]api.Handover{
		"ftp":    {Project: "/a", Settings: new(mapped("quay.io", "ftp://x"))},
		"digest": {Project: "/b", Pins: []api.Pin{{Name: pin.Name}}},
		"folder": {Project: api.NoProject, Pins: []api.Pin{pin}},
	} {
		expect.Error(t, k.HandOver(t.Context(), handover), want)
	}
	expect.Equal(t, "pins", expect.Must(k.Pins(t.Context())), api.Pins{Project: "/a", Images: []api.Pin{pin}})
	expect.Equal(t, "revision", a.revision(), "1")

	// As when the file is left out of a CI cache.
	k.stop()
	check(os.Remove(filepath.Join(k.opts.Dir, "kreg/settings.json")))
	expect.Equal(t, "revision without the settings", k.restart().as("/a").revision(), "")
}

func TestOneProjectsStalledDownloadIsNotAnothers(t *testing.T) {
	t.Parallel()
	slow, good := mockregistry.Start(t, mockregistry.Options{}), mockregistry.Start(t, mockregistry.Options{})
	image := slow.Image("t/app:1")
	check(good.Put("t/app:1", image))
	layer, content := firstLayer(image)
	release := make(chan struct{})
	slow.Fail(mockregistry.Fault{Path: layer, StallAfter: 10, Release: release})
	k := start(t, server.Options{})
	a := k.handOver("/a", new(mapped("quay.io", slow.URL)))
	stalled := a.open(a.request("GET", "/v2/quay.io/t/app/blobs/"+layer, nil))
	defer stalled.Body.Close()

	k.handOver("/b", new(mapped("quay.io", good.URL))).wantPull("quay.io/t/app:1", image)
	close(release)
	expect.Equal(t, "the slow download", expect.Must(io.ReadAll(stalled.Body)), content)
	expect.Equal(t, "its attempts", slow.Count("GET", layer), 1)
}

func TestReplacingAnotherProjectsStandInWarns(t *testing.T) {
	t.Parallel()
	const name = "quay.io/t/app:dev"
	k := start(t, server.Options{})
	first, second := newImage(), newImage()
	k.as("/src/é").push(name, first)
	k.as("/src/é").push("app:dev", first)
	k = k.restart()
	b, warnings := k.as("/b").warnings()
	b.push(name, first)
	b.push("app:dev", second)
	expect.Equal(t, "warnings for the same image, and for no stand-in", *warnings, nil)
	b.push(name, second)
	b.push(name, newImage())
	expect.Equal(t, "warnings", len(*warnings), 1)
	expect.Contains(t, (*warnings)[0], name, "/src/é")

	c, warnings := k.as("/c").warnings()
	check(c.SetNames(t.Context(), []api.Name{{Name: name, Digest: digestOf(first), Origin: api.StandIn}}))
	expect.Contains(t, strings.Join(*warnings, "\n"), name, "/b")
}

func TestResetKeepsWhatOtherJobsNeed(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{RecordRows: 10})
	add := func(to *kreg, cluster string, rows int) {
		var pulls []api.Pull
		for i := range rows {
			pulls = append(pulls, api.Pull{Name: fmt.Sprint("quay.io/t/app:", i), Source: api.FromCache, Cluster: cluster})
		}
		check(to.AddPulls(t.Context(), pulls))
	}
	summary := func(project string) string {
		k = k.restart().as(project)
		record := expect.Must(k.Record(t.Context()))
		return fmt.Sprintf("%d pulls, %d earlier, %d node images, dropped %v", len(record.Pulls), len(record.Earlier), len(record.NodeImages), record.Dropped)
	}
	add(k.as("/other"), "", 3)
	add(k, "mine", 2)
	add(k, "theirs", 11)
	expect.Equal(t, "a full record", summary(api.NoProject), "10 pulls, 0 earlier, 0 node images, dropped map[mine:2 theirs:1]")

	node := []api.Pull{{Name: "docker.io/kindest/node:v1", Source: api.FromCache, Cluster: "theirs"}}
	check(k.Reset(t.Context(), api.Reset{Shared: []string{"theirs"}, NodeImages: node}))
	add(k, "mine", 2)
	check(k.HandOver(t.Context(), api.Handover{Project: "/p", Adopt: true}))
	expect.Equal(t, "what is left to no project", summary(api.NoProject), "0 pulls, 0 earlier, 0 node images, dropped map[]")
	expect.Equal(t, "after a shared reset", summary("/p"), "2 pulls, 10 earlier, 1 node images, dropped map[theirs:1]")
	check(k.Reset(t.Context(), api.Reset{Cluster: "theirs"}))
	expect.Equal(t, "after a reset of one cluster", summary("/p"), "2 pulls, 0 earlier, 0 node images, dropped map[]")
	expect.Equal(t, "the other project", summary("/other"), "3 pulls, 0 earlier, 0 node images, dropped map[]")
	expect.Error(t, k.Reset(t.Context(), api.Reset{NodeImages: []api.Pull{{Name: "No Name"}}}), "No Name")
}
