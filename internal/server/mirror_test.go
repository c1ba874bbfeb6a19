package server_test

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func (k *kreg) override(url string) {
	settings := expect.Must(k.Settings(k.t.Context()))
	settings.Upstreams = mapped("quay.io", url).Upstreams
	settings.Overrides = map[string]string{"quay.io": url}
	check(k.SetSettings(k.t.Context(), settings))
}

func TestOneProjectsMirrorDoesNotAnswerForAnother(t *testing.T) {
	t.Parallel()
	const name = "quay.io/t/app:1"
	mirror, parent, empty := mockregistry.Start(t, mockregistry.Options{}), mockregistry.Start(t, mockregistry.Options{}), mockregistry.Start(t, mockregistry.Options{})
	k := start(t, server.Options{})
	check(k.SetSettings(t.Context(), mapped("quay.io", empty.URL)))
	mirrored, inherited, pulled := mirror.Image("t/app:1"), parent.Image("quay.io/t/app:1"), newImage()
	k.handOver("/mirror", new(mapped("quay.io", mirror.URL))).wantPull(name, mirrored)
	k.handOver("/same", new(mapped("quay.io", mirror.URL+"/v2/")))
	k.handOver("/parent", &api.Settings{Parent: &api.Upstream{URL: parent.URL}}).wantPull(name, inherited)
	k.handOver("/pull", new(mapped("quay.io", empty.URL+"/prefix"))).push(name, pulled, client.AsCached)
	mirror.Stop()

	for range 2 {
		k = k.restart()
		for project, want := range map[string]digester{"/mirror": mirrored, "/same": mirrored, "/parent": inherited, "/pull": pulled} {
			k.as(project).wantPull(name, want)
		}
		k.as("/plain").want(404, "GET", "/v2/quay.io/t/app/manifests/1", "")
		k.as("/plain").want(404, "GET", "/v2/quay.io/t/app/tags/list", "")
		k.as(api.NoProject).goOffline()
	}

	expect.Equal(t, "freed", k.prune(api.Prune{}).FreedBytes, 0)
	images := expect.Must(k.as("/mirror").Images(t.Context()))
	expect.Equal(t, "rows", len(images), 3)
	expect.Equal(t, "its own row", []string{images[0].Digest, images[0].Mirror}, []string{digestOf(mirrored), mirror.URL})
	expect.Equal(t, "other projects' rows", []bool{images[0].OtherProject, images[1].OtherProject, images[2].OtherProject}, []bool{false, true, true})

	k.age(pulled, 1<<50)
	evicted := k.prune(api.Prune{OlderThan: 1 << 49}).Evicted
	expect.Equal(t, "evicted", []any{len(evicted), evicted[0].Digest}, []any{1, digestOf(pulled)})
	k.stop()
	expect.Must(startStock(t, k.opts.Dir).tryPull(name))
	k = k.restart()
	expect.Equal(t, "removed", len(k.rm(name)), 2)
	expect.Equal(t, "remaining", k.prune(api.Prune{}).RemainingBytes, 0)
}

func TestCachedTagsOutliveAChangeOfTheDaemonsUpstream(t *testing.T) {
	t.Parallel()
	own, first, second := mockregistry.Start(t, mockregistry.Options{}), mockregistry.Start(t, mockregistry.Options{}), mockregistry.Start(t, mockregistry.Options{})
	k := start(t, server.Options{})
	p := k.handOver("/p", new(mapped("quay.io", own.URL)))
	before, during := own.Image("t/app:before"), first.Image("t/app:during")
	p.wantPull("quay.io/t/app:before", before)
	p.override(first.URL)
	p.wantPull("quay.io/t/app:during", during)
	p.override(second.URL)
	for range 2 {
		p.wantPull("quay.io/t/app:before", before)
		p.wantPull("quay.io/t/app:during", during)
		k.as("/other").wantPull("quay.io/t/app:during", during)
		p.goOffline()
	}

	check(p.SetSettings(t.Context(), api.Settings{}))
	theirs := own.Image("t/app:during")
	p.wantPull("quay.io/t/app:during", theirs)
	p.goOffline()
	p.wantPull("quay.io/t/app:during", theirs)
	k.as("/other").wantPull("quay.io/t/app:during", during)
}

func TestImportedTagAnswersEveryProject(t *testing.T) {
	t.Parallel()
	const name = "quay.io/t/app:1"
	mock := mockregistry.Start(t, mockregistry.Options{})
	k := start(t, server.Options{})
	a := k.handOver("/a", new(mapped("quay.io", mock.URL)))
	b := k.handOver("/b", new(mapped("quay.io", mock.URL+"/b")))
	a.wantPull(name, mock.Image("t/app:1"))
	imported := newImage()
	a.push("quay.io/t/app@"+digestOf(imported), imported, client.AsCached)
	check(a.SetNames(t.Context(), []api.Name{{Name: name, Digest: digestOf(imported), Origin: api.Cached}}))
	k.goOffline()
	for _, project := range []*kreg{a, b, k.as(api.NoProject)} {
		project.wantPull(name, imported)
		expect.Equal(t, "images", project.listing(), []string{name + " cached"})
	}
}
