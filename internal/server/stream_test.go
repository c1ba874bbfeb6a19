package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestLayerFlowsWhileItDownloads(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	index := mock.Index("t/app:1", "linux/amd64", "linux/arm64")
	platform := func(i int) v1.Image {
		return expect.Must(index.Image(expect.Must(index.IndexManifest()).Manifests[i].Digest))
	}
	layer, content := firstLayer(platform(0))
	release := make(chan struct{})
	mock.Fail(mockregistry.Fault{Path: layer, StallAfter: 100, Release: release})

	k.want(200, "GET", "/v2/quay.io/t/app/manifests/1", "")
	k.want(200, "GET", "/v2/quay.io/t/app/manifests/"+digestOf(platform(0)), "")
	expect.Equal(t, "blobs fetched for manifests", mock.Count("", "/blobs/"), 0)

	path := "/v2/quay.io/t/app/blobs/" + layer
	first := k.open(k.request("GET", path, nil))
	head := make([]byte, 100)
	expect.Must(io.ReadFull(first.Body, head))
	expect.Equal(t, "first bytes", head, content[:100])
	check(first.Body.Close()) // the download must outlive this client

	expect.Equal(t, "a range of what has come", k.want(206, "GET", path, "", "Range", "bytes=10-19").body, string(content[10:20]))
	resumed := k.open(k.request("GET", path, nil, "Range", "bytes=100-"))
	defer resumed.Body.Close()
	close(release)
	expect.Equal(t, "the rest", expect.Must(io.ReadAll(resumed.Body)), content[100:])

	k.wantPull("quay.io/t/app:1", index)
	expect.Equal(t, "downloads of the slow layer", mock.Count("GET", layer), 1)
	other, _ := firstLayer(platform(1))
	expect.Equal(t, "downloads for the other platform", mock.Count("", other), 0)
}

func TestImageIsCompletedWhenANodeSkipsWhatItHas(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{HeadStart: time.Nanosecond})
	index, image := mock.Index("t/app:index", "linux/s390x", "linux/"+runtime.GOARCH), mock.Image("t/app:image")
	platform := func(i int) v1.Image {
		return expect.Must(index.Image(expect.Must(index.IndexManifest()).Manifests[i].Digest))
	}
	k.want(200, "HEAD", "/v2/t/app/manifests/index?ns=quay.io", "")
	k.want(200, "GET", "/v2/t/app/manifests/image?ns=quay.io", "")
	expect.Eventually(t, time.Minute, "the fills end", func() bool { return expect.Must(k.Status(t.Context())).Filling == 0 })
	expect.Equal(t, "blob downloads", mock.Count("GET", "/blobs/"), 6)
	expect.Equal(t, "requests for the other platform", mock.Count("", digestOf(platform(0))), 0)

	k.goOffline()
	k.wantPull("quay.io/t/app:image", image)
	k.wantPull("quay.io/t/app@"+digestOf(platform(1)), platform(1))
}

func TestStoppingCompletesOnlyThePlatformThatTheNodeChose(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{})
	index := mock.Index("t/app:1", "linux/s390x", "linux/"+runtime.GOARCH)
	chosen := expect.Must(index.Image(expect.Must(index.IndexManifest()).Manifests[0].Digest))
	dir := t.TempDir()
	s := expect.Must(server.New(server.Options{Dir: dir, Overlay: mapped("quay.io", mock.URL), Cache: cache.Options{HeadStart: time.Hour}}))
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- errors.Join(s.Serve(ctx, listener), s.Close()) }()
	node := dial(t, listener.Addr().String())
	node.want(200, "HEAD", "/v2/t/app/manifests/1?ns=quay.io", "")
	node.want(200, "GET", "/v2/t/app/manifests/"+digestOf(chosen)+"?ns=quay.io", "")
	stop()
	check(<-stopped)

	expect.Equal(t, "blob downloads", mock.Count("GET", "/blobs/"), 3)
	start(t, server.Options{Dir: dir, Overlay: api.Settings{Offline: true}}).wantPull("quay.io/t/app@"+digestOf(chosen), chosen)
}

func TestWrongBlobIsNeitherCompletedNorStored(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	image := expect.Must(random.Image(1<<20, 1))
	check(mock.Put("t/app:1", image))
	layer, _ := firstLayer(image)
	mock.Fail(mockregistry.Fault{Path: layer, Corrupt: true})

	resp := k.open(k.request("GET", "/v2/quay.io/t/app/blobs/"+layer, nil))
	defer resp.Body.Close()
	if _, err := io.ReadAll(resp.Body); err == nil && resp.StatusCode == http.StatusOK {
		t.Fatal("received the whole of a corrupt blob")
	}
	k.want(404, "HEAD", "/v2/quay.io/t/app/blobs/"+layer, "")
	expect.Eventually(t, time.Minute, "the download's file is gone", func() bool { return len(filesIn(k.opts.Dir, "kreg/tmp")) == 0 })

	mock.Heal()
	k.wantPull("quay.io/t/app:1", image)
}

func TestBlobThatCannotFitIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	layer, _ := firstLayer(mock.Image("t/app:1"))
	mock.Fail(mockregistry.Fault{Path: layer, StallAfter: 10, Header: map[string]string{"Content-Length": fmt.Sprint(int64(1) << 60)}})
	expect.Contains(t, k.want(507, "GET", "/v2/quay.io/t/app/blobs/"+layer, "").body, "is full")
}

func TestBlobOfUnknownLengthStreams(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	image := expect.Must(random.Image(600<<10, 1))
	check(mock.Put("t/app:1", image))
	layer, content := firstLayer(image)
	mock.Fail(mockregistry.Fault{Path: layer, Header: map[string]string{"Content-Length": ""}})
	got := k.want(200, "GET", "/v2/quay.io/t/app/blobs/"+layer, "")
	expect.Equal(t, "Content-Length", got.header.Get("Content-Length"), "")
	if !bytes.Equal([]byte(got.body), content) {
		t.Fatalf("got %d bytes, want %d", len(got.body), len(content))
	}
}

func TestGoingOfflineEndsDownloads(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	layer, _ := firstLayer(mock.Image("t/app:1"))
	mock.Fail(mockregistry.Fault{Path: layer, StallAfter: 10})
	resp := k.open(k.request("GET", "/v2/quay.io/t/app/blobs/"+layer, nil))
	defer resp.Body.Close()
	k.goOffline()
	_, err := io.ReadAll(resp.Body)
	expect.Error(t, err, "EOF")
	expect.Equal(t, "attempts", mock.Count("GET", layer), 1)
}
