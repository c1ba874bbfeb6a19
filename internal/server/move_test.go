package server_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestLateAnswerDoesNotSwapAWholeImageForAnEmptyOne(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{CheckTimeout: time.Nanosecond})
	old := mock.Image("t/app:1")
	k.wantPull("quay.io/t/app:1", old)
	moved := mock.Image("t/app:1")
	release := make(chan struct{})
	mock.Fail(mockregistry.Fault{Method: "GET", Path: "/manifests/", StallAfter: 1, Release: release})
	k = k.restart()
	k.wantPull("quay.io/t/app:1", old)
	close(release)
	expect.Eventually(t, time.Minute, "the new manifest is stored", func() bool {
		resp := k.open(k.request("HEAD", "/v2/quay.io/t/app/manifests/"+digestOf(moved), nil, "Cache-Control", "only-if-cached"))
		defer resp.Body.Close()
		return resp.StatusCode == http.StatusOK
	})
	k.goOffline()
	k.wantPull("quay.io/t/app:1", old)
}

func TestSlowUpstreamStillMovesATag(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{Freshness: time.Nanosecond, CheckTimeout: time.Nanosecond})
	k.wantPull("quay.io/t/app:1", mock.Image("t/app:1"))
	moved := digestOf(mock.Image("t/app:1"))
	mock.Fail(mockregistry.Fault{Method: "HEAD", Delay: 20 * time.Millisecond})
	expect.Eventually(t, time.Minute, "the tag moves", func() bool { return expect.Must(k.tryPull("quay.io/t/app:1")) == moved })
}

func TestTagKeepsItsWholeImageWhileTheNewOneHasNoLayers(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	old := mock.Image("t/app:1")
	k.wantPull("quay.io/t/app:1", old)
	moved := mock.Image("t/app:1")
	mock.Fail(mockregistry.Fault{Path: "/blobs/", Status: 502})
	k = k.restart()

	_, err := k.tryPull("quay.io/t/app:1")
	expect.Error(t, err, "502")
	k.wantPull("quay.io/t/app:1", old)
	k.prune(api.Prune{})
	k.wantPull("quay.io/t/app:1", old)

	mock.Heal()
	k = k.restart()
	k.wantPull("quay.io/t/app:1", moved)
	k.goOffline()
	k.wantPull("quay.io/t/app:1", moved)
}

func TestLookingAtAMovedTagLeavesItWholeOffline(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, alwaysCheck())
	old := mock.Image("t/app:1")
	k.wantPull("quay.io/t/app:1", old)
	moved := mock.Image("t/app:1")
	seen := k.want(200, "HEAD", "/v2/quay.io/t/app/manifests/1", "").header.Get("Docker-Content-Digest")
	expect.Equal(t, "the digest online", seen, digestOf(moved))
	k.goOffline()
	k.wantPull("quay.io/t/app:1", old)
}
