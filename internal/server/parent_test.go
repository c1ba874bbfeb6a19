package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestParentIsAskedFirst(t *testing.T) {
	t.Parallel()
	origin := mockregistry.Start(t, mockregistry.Options{})
	parent := mockregistry.Start(t, mockregistry.Options{Username: "ci", Password: "secret"})
	settings := mapped("quay.io", origin.URL)
	settings.Parent = &api.Upstream{URL: parent.URL + "/fleet", Credentials: &api.Credentials{Username: "ci", Password: "secret"}}
	k := start(t, server.Options{Overlay: settings})

	k.wantPull("quay.io/t/app:1", parent.Image("fleet/quay.io/t/app:1"))
	expect.Equal(t, "requests past the parent", origin.Count("", ""), 0)
	k.wantPull("quay.io/t/app:2", origin.Image("t/app:2"))
	for _, req := range origin.Requests() {
		expect.Equal(t, "login sent upstream", req.Header.Get("Authorization"), "")
	}

	parent.Reset()
	k.goOffline()
	k.want(404, "GET", "/v2/quay.io/t/app/manifests/3", "")
	expect.Equal(t, "requests to the parent while offline", parent.Count("", ""), 0)
}

func TestPullGoesOnWithoutAFailingParent(t *testing.T) {
	t.Parallel()
	for i, fault := range []mockregistry.Fault{
		{Status: 500},
		{Status: 403},
		{Drop: true},
		{Path: "/manifests/", Corrupt: true},
		{Path: "/blobs/", CutAfter: 50},
		{Path: "/blobs/", Corrupt: true},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			origin := mockregistry.Start(t, mockregistry.Options{})
			parent := mockregistry.Start(t, mockregistry.Options{IgnoreRange: true})
			settings := mapped("quay.io", origin.URL)
			settings.Parent = &api.Upstream{URL: parent.URL}
			k := start(t, server.Options{Overlay: settings})
			image := origin.Image("t/app:1")
			check(parent.Put("quay.io/t/app:1", image))
			parent.Fail(fault)
			if fault.Corrupt {
				_, _ = k.tryPull("quay.io/t/app:1") // wrong bytes may have been passed on, which a client retries
				expect.Eventually(t, time.Minute, "the downloads end", func() bool { return expect.Must(k.Status(t.Context())).Filling == 0 })
			}
			k.wantPull("quay.io/t/app:1", image)
			if parent.Count("", "") == 0 {
				t.Fatal("the parent was not asked")
			}
		})
	}
}
