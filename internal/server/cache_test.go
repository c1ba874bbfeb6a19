package server_test

import (
	"bytes"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestCachedImageOutlivesItsUpstreamAndARestart(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	tagged, untagged := mock.Image("t/app:1"), mock.Image("t/app:2")
	k.wantPull("quay.io/t/app:1", tagged)
	k.wantPull("quay.io/t/app@"+digestOf(untagged), untagged)

	mock.Reset()
	k = k.restart()
	expect.Must(k.Status(t.Context()))
	expect.Equal(t, "requests at start-up", mock.Count("", ""), 0)
	mock.Stop()
	k.wantPull("quay.io/t/app:1", tagged)
	k.wantPull("quay.io/t/app@"+digestOf(tagged), tagged)
	k.wantPull("quay.io/t/app@"+digestOf(untagged), untagged)
}

func TestEachBlobLeavesTheUpstreamOnce(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{Token: true})
	k := start(t, server.Options{Overlay: mapped("docker.io", mock.URL)})
	image := mock.Image("library/app:1")
	var nodes sync.WaitGroup
	for range 8 {
		nodes.Go(func() {
			if _, err := k.tryPull("docker.io/app:1"); err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()
	expect.Equal(t, "blob downloads", mock.Count("GET", "/blobs/"), 3)

	mock.Reset()
	k.wantPull("docker.io/library/app:1", image)
	expect.Equal(t, "requests for a fresh tag", mock.Count("", ""), 0)

	check(mock.Put("other/name:1", image))
	k = k.restart()
	k.wantPull("docker.io/library/app:1", image)
	k.wantPull("docker.io/other/name:1", image)
	expect.Equal(t, "downloads of what is stored", mock.Count("GET", "/v2/"), 0)
}

func TestOfflineAsksNobodyAndNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, alwaysCheck())
	image := mock.Image("t/catalog:v1")
	unrecorded := mock.Image("t/catalog:v2")
	k.wantPull("quay.io/t/catalog:v1", image)
	k.goOffline()
	k = k.restart()
	mock.Reset()

	k.wantPull("quay.io/t/catalog:v1", image)
	expect.Contains(t, k.want(404, "GET", "/v2/t/catalog/manifests/v2?ns=quay.io", "").body, "quay.io/t/catalog:v2", "offline", "kreg pull")
	layer, _ := firstLayer(unrecorded)
	k.want(404, "GET", "/v2/t/catalog/blobs/"+layer+"?ns=quay.io", "")
	expect.Contains(t, k.want(200, "GET", "/v2/quay.io/t/catalog/tags/list", "").body, `["v1"]`)
	k.want(200, "GET", "/v2/quay.io/t/catalog/referrers/"+digestOf(image), "")
	expect.Equal(t, "upstream requests", mock.Count("", ""), 0)
}

func TestOneNameInSeveralRegistries(t *testing.T) {
	t.Parallel()
	quay, ghcr := mockregistry.Start(t, mockregistry.Options{}), mockregistry.Start(t, mockregistry.Options{})
	k := start(t, server.Options{Overlay: mapped("quay.io", quay.URL, "ghcr.io", ghcr.URL, "localhost:5000", ghcr.URL)})
	own := newImage()
	k.push("t/app:1", own)
	theirs := digestOf(ghcr.Image("t/app:1"))
	want := map[string]string{
		"quay.io": digestOf(quay.Image("t/app:1")), "ghcr.io": theirs, "localhost:5000": theirs,
		"": digestOf(own), k.Address(): digestOf(own), k.Home().Host(): digestOf(own), "localhost:9": digestOf(own),
	}
	for range 2 {
		for ns, d := range want {
			got := k.want(200, "HEAD", "/v2/t/app/manifests/1?ns="+ns, "", api.HomeHeader, "localhost:9")
			expect.Equal(t, "digest for ns="+ns, got.header.Get("Docker-Content-Digest"), d)
		}
		k.goOffline()
	}
	k.want(200, "HEAD", "/v2/localhost__5000/t/app/manifests/1", "")
}

func TestTagsResolveToStandInThenPinThenCacheThenUpstream(t *testing.T) {
	t.Parallel()
	const name = "quay.io/t/app:1"
	k, mock := startCache(t, cache.Options{})
	pinned := mock.Image("t/app:1")
	cached := mock.Image("t/app:1")
	k.wantPull(name, cached)
	latest := mock.Image("t/app:1")
	k.wantPull(name, cached)

	k.pin("/project", name, digestOf(pinned))
	k.wantPull(name, pinned)
	standIn := newImage()
	k.push(name, standIn)
	k = k.restart()
	mock.Reset()
	k.wantPull(name, standIn)
	expect.Equal(t, "images", k.listing(), []string{name + " stand-in", name + " pinned", name + " cached"})
	expect.Equal(t, "stand-ins", expect.Must(k.Status(t.Context())).StandIns, []string{name})

	expect.Equal(t, "removed", k.rm(name, name), []api.Removed{{
		Name: api.Name{Name: name, Digest: digestOf(standIn), Origin: api.StandIn},
		Now:  &api.Name{Name: name, Digest: digestOf(pinned), Origin: api.Pinned},
	}})
	expect.Equal(t, "stand-ins", expect.Must(k.Status(t.Context())).StandIns, []string{})
	k.wantPull(name, pinned)
	expect.Equal(t, "requests for a stored pin", mock.Count("", ""), 0)

	k.pin("")
	k.wantPull(name, latest)
}

func TestFailingUpstreamNeverFailsACachedPull(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]mockregistry.Fault{
		"outage": {Status: 502}, "rate limit": {Status: 429}, "deleted": {Status: 404},
		"denied": {Status: 401}, "dropped": {Drop: true}, "hung": {Hang: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k, mock := startCache(t, cache.Options{Freshness: time.Nanosecond, CheckTimeout: 50 * time.Millisecond})
			image := mock.Image("t/app:1")
			k.wantPull("quay.io/t/app:1", image)
			mock.Reset()
			mock.Fail(fault)
			k.wantPull("quay.io/t/app:1", image)
			expect.Eventually(t, time.Minute, "the upstream was asked", func() bool { return mock.Count("HEAD", "/manifests/1") > 0 })
			k.wantPull("quay.io/t/app:1", image)
		})
	}
}

func TestMissSaysWhatTheUpstreamSaid(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault  mockregistry.Fault
		status int
		text   string
	}{
		"unknown":    {mockregistry.Fault{Status: 404}, 404, "404"},
		"denied":     {mockregistry.Fault{Status: 403}, 404, "403"},
		"rate limit": {mockregistry.Fault{Status: 429, Header: map[string]string{"Retry-After": "3600"}}, 429, "retry after"},
		"outage":     {mockregistry.Fault{Status: 503, Header: map[string]string{"Retry-After": "3600"}}, 502, "503"},
		"schema 1":   {mockregistry.Fault{Status: 200, Body: `{"schemaVersion":1,"fsLayers":[]}`}, 502, "schema"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k, mock := startCache(t, cache.Options{})
			mock.Fail(c.fault)
			expect.Contains(t, k.want(c.status, "GET", "/v2/t/app/manifests/1?ns=quay.io", "").body, "quay.io/t/app:1", c.text)
			expect.Equal(t, "record", k.record(), []string{"quay.io/t/app:1 failed"})
		})
	}
}

func TestPlainClientPushesAStandInWhileTheUpstreamIsDown(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	mock.Fail(mockregistry.Fault{Status: 503, Header: map[string]string{"Retry-After": "3600"}})
	image := newImage()
	k.push("quay.io/t/app:1", image, client.Recorded)
	expect.Equal(t, "blob requests upstream", mock.Count("", "/blobs/"), 0)
	expect.Equal(t, "record", k.record(), nil)
	k.wantPull("quay.io/t/app:1", image)
}

func TestPushMarkedCachedMakesNoStandIn(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	image := mock.Image("t/app:1")
	k.want(404, "GET", "/v2/quay.io/t/app/manifests/1", "", "Cache-Control", "only-if-cached")
	k.push("quay.io/t/app:1", image, client.AsCached)
	expect.Equal(t, "upstream requests", mock.Count("", ""), 0)
	expect.Equal(t, "images", k.listing(), []string{"quay.io/t/app:1 cached"})

	k.push("quay.io/t/app:1", image)
	expect.Equal(t, "images", k.listing(), []string{"quay.io/t/app:1 stand-in", "quay.io/t/app:1 cached"})
	expect.Error(t, k.tryPush("app:1", image, client.AsCached), "upstream's name")
}

func TestListsAndReferrersComeFromTheUpstream(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{TagsPerPage: 1})
	k := start(t, server.Options{Overlay: mapped("quay.io", mock.URL)})
	image := mock.Image("t/app:a")
	mock.Image("t/app:c")
	signature := attach(image)
	check(mock.Put("t/app:d", signature))
	k.push("quay.io/t/app:b", newImage())

	page := k.want(200, "GET", "/v2/t/app/tags/list?ns=quay.io&n=3", "")
	expect.Contains(t, page.body, `["a","b","c"]`)
	expect.Equal(t, "link", page.header.Get("Link"), `</v2/t/app/tags/list?last=c&n=3&ns=quay.io>; rel="next"`)

	k.wantPull("quay.io/t/app:a", image)
	for range 2 {
		expect.Contains(t, k.want(200, "GET", "/v2/t/app/referrers/"+digestOf(image)+"?ns=quay.io", "").body, digestOf(signature))
		k.goOffline()
	}
}

func TestOrdinaryUseLogsNoProblem(t *testing.T) {
	t.Parallel()
	var own bytes.Buffer
	log := logrus.New()
	log.SetOutput(&own)
	mock := mockregistry.Start(t, mockregistry.Options{})
	k := start(t, server.Options{Overlay: mapped("quay.io", mock.URL), Log: log})
	image := newImage()
	k.push("app:1", image, client.Recorded)
	k.wantPull("app:1", image)
	k.wantPull("quay.io/t/app:1", mock.Image("t/app:1"))
	k.stop()
	expect.Contains(t, own.String(), "stored app:1", "fetched quay.io/t/app:1")
	expect.Equal(t, "lines in "+own.String(), bytes.Count(own.Bytes(), []byte("\n")), 2)
}
