package server_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func (k *kreg) blobPath(d string) string {
	hex := digest.Digest(d).Encoded()
	return filepath.Join(k.opts.Dir, "docker/registry/v2/blobs/sha256", hex[:2], hex, "data")
}

// flip changes one bit of a blob, and gives the file a time that is off by shift.
func (k *kreg) flip(d string, shift time.Duration) {
	path := k.blobPath(d)
	modified := expect.Must(os.Stat(path)).ModTime()
	content := expect.Must(os.ReadFile(path))
	content[len(content)/2] ^= 1
	check(os.WriteFile(path, content, 0o644))
	check(os.Chtimes(path, time.Time{}, modified.Add(shift)))
}

func TestDamagedBlobIsFetchedAgain(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(k *kreg, d string) *kreg{
		"changed":   func(k *kreg, d string) *kreg { k.flip(d, time.Second); return k },
		"rotten":    func(k *kreg, d string) *kreg { k.flip(d, 0); return k.restart() },
		"truncated": func(k *kreg, d string) *kreg { check(os.Truncate(k.blobPath(d), 9)); return k },
		"empty":     func(k *kreg, d string) *kreg { check(os.Truncate(k.blobPath(d), 0)); return k.restart() },
		"deleted":   func(k *kreg, d string) *kreg { check(os.Remove(k.blobPath(d))); return k },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k, mock := startCache(t, cache.Options{})
			image := mock.Image("t/app:1")
			k.wantPull("quay.io/t/app:1", image)
			layer, _ := firstLayer(image)
			damage(k, layer).wantPull("quay.io/t/app:1", image)
			expect.Equal(t, "downloads", mock.Count("GET", layer), 2)
		})
	}
}

func TestLargeDamagedBlobIsNeverSentWhole(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	content := strings.Repeat("large", 1<<20)
	d := k.upload("app", content)
	path := "/v2/app/blobs/" + d
	k = k.restart()
	expect.Equal(t, "digest while it is sound", digest.FromString(k.want(200, "GET", path, "").body).String(), d)

	k.flip(d, time.Second)
	resp := k.open(k.request("GET", path, nil))
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err == nil && resp.StatusCode == http.StatusOK {
		t.Fatal("received the whole of a damaged blob")
	}
	k.want(404, "GET", path, "")
}

func TestStoringAnImageAgainRepairsIt(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{Overlay: api.Settings{Offline: true}})
	image := newImage()
	layer, content := firstLayer(image)
	k.push("quay.io/t/app:1", image, client.AsCached)
	k.flip(layer, 0)
	k.flip(digestOf(image), 0)
	k = k.restart()
	k.push("quay.io/t/app:1", image, client.AsCached)
	k.wantPull("quay.io/t/app:1", image)

	k.flip(layer, time.Second)
	k.upload("other", string(content))
	k.wantPull("quay.io/t/app:1", image)

	k.flip(layer, 0)
	k = k.restart()
	k.want(202, "POST", "/v2/mounted/blobs/uploads/?from=other&mount="+layer, "")

	k.want(200, "GET", "/v2/quay.io/t/app/manifests/1", "")
	k.flip(digestOf(image), 0)
	k.want(404, "GET", "/v2/quay.io/t/app/manifests/1", "", "Cache-Control", "only-if-cached")
}

func TestVerifyNamesWhatIsBroken(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	pushed, cached := newImage(), mock.Image("t/app:1")
	k.push("app:1", pushed)
	k.push("app:sound", newIndex())
	k.wantPull("quay.io/t/app:1", cached)
	mock.Image("t/app:partial")
	k.want(200, "GET", "/v2/quay.io/t/app/manifests/partial", "")
	sound := api.Verified{Files: len(filesIn(k.opts.Dir, "docker/registry/v2/blobs")), Bytes: k.blobBytes(), Damaged: []string{}, Broken: []api.Name{}}
	expect.Equal(t, "a sound store", expect.Must(k.Verify(t.Context())), sound)

	layer, _ := firstLayer(pushed)
	k.flip(layer, 0)
	k.flip(digestOf(cached), 0)
	broken := []api.Name{
		{Name: "app:1", Digest: digestOf(pushed), Origin: api.Pushed},
		{Name: "quay.io/t/app:1", Digest: digestOf(cached), Origin: api.Cached},
	}
	found := expect.Must(k.Verify(t.Context()))
	expect.Equal(t, "damaged", found.Damaged, []string{min(layer, digestOf(cached)), max(layer, digestOf(cached))})
	expect.Equal(t, "broken", found.Broken, broken)
	expect.Equal(t, "still broken", expect.Must(k.Verify(t.Context())).Broken, broken)

	k.push("app:1", pushed)
	k.wantPull("quay.io/t/app:1", cached)
	expect.Equal(t, "after the repairs", expect.Must(k.Verify(t.Context())), sound)
}

func TestDamagedStateIsSetAside(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	image := newImage()
	k.push("quay.io/t/app:1", image)
	k.handOver("/p", &api.Settings{Direct: []string{"a.test"}}, pinOf("quay.io/t/app:2", image)).resolve("e2e")
	k.stop()
	state := filepath.Join(k.opts.Dir, "kreg")
	damaged := append(expect.Must(filepath.Glob(filepath.Join(state, "*.json"))), filesIn(state, "records")...)
	damaged = append(damaged, filepath.Join(state, "batch.json"), filepath.Join(state, "pulls.json"))
	expect.Equal(t, "state files", len(damaged), 7)
	for i, path := range damaged {
		check(os.WriteFile(path, []byte([]string{"", `{"a`, "\x00\x00"}[i%3]), 0o600))
	}

	k, warnings := k.restart().as("/p").warnings()
	k.wantPull("quay.io/t/app:1", image)
	expect.Equal(t, "revision", k.revision(), "")
	expect.Equal(t, "dropped rows", expect.Must(k.Record(t.Context())).Dropped, map[string]int{"": 1})
	for _, path := range damaged {
		expect.Must(os.Stat(path + ".damaged"))
	}
	k.goOffline()
	expect.Must(k.Settings(t.Context()))
	expect.Equal(t, "warnings", len(*warnings), 2)
	expect.Contains(t, strings.Join(*warnings, "\n"), "settings.json was damaged", "pins.json was damaged", "kreg up")

	k.stop()
	version := filepath.Join(state, "version")
	check(os.WriteFile(version, nil, 0o644))
	_, err := server.New(k.opts)
	expect.Error(t, err, version, "remove that file")
	check(os.Remove(version))
	k.restart().wantPull("quay.io/t/app:1", image)
}

func TestRegistryGoesOnWhenItsDirectoryIsDeleted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a locked file cannot be deleted")
	}
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{})
	k := start(t, server.Options{})
	pinned, own := mock.Image("t/app:1"), newImage()
	mock.Image("t/app:1")
	k.handOver("/p", new(mapped("quay.io", mock.URL)), pinOf("quay.io/t/app:1", pinned))
	k.wantPull("quay.io/t/app:1", pinned)
	k.push("app:1", own)
	k.wantPull("app:1", own)
	id := expect.Must(k.Status(t.Context())).ID
	moveAway := func() { check(os.Rename(k.opts.Dir, filepath.Join(t.TempDir(), "deleted"))) }

	moveAway()
	expect.Equal(t, "images", k.listing(), nil)
	k.want(404, "HEAD", "/v2/app/manifests/1", "")
	k.push("app:1", own)
	_, err := server.New(k.opts)
	expect.Error(t, err, "in use by another kreg")
	k = k.restart()
	expect.Equal(t, "ID", expect.Must(k.Status(t.Context())).ID, id)
	expect.Equal(t, "record", k.record(), []string{"app:1 push", "quay.io/t/app:1 network"})
	k.wantPull("app:1", own)
	k.wantPull("quay.io/t/app:1", pinned)

	moveAway()
	start(t, k.opts)
	_, err = k.Status(t.Context())
	expect.Error(t, err, "was deleted", "in use by another kreg", "kreg down")
	k.want(500, "GET", "/v2/app/manifests/1", "")
}

func TestEvictionNeverTurnsAGoodTagIntoAMiss(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	mock.Image("t/app:1")
	builds := []string{indexOf("a"), indexOf("b")}
	k.want(201, "PUT", "/v2/app/manifests/1", builds[0])
	send := func(method, path, body string) {
		resp := k.open(k.request(method, path, strings.NewReader(body)))
		defer resp.Body.Close()
		if text := expect.Must(io.ReadAll(resp.Body)); resp.StatusCode >= 300 {
			t.Errorf("%s %s = %d %s", method, path, resp.StatusCode, text)
		}
	}
	var clients sync.WaitGroup
	for _, request := range []func(round int){
		func(int) { send("GET", "/v2/t/app/manifests/1?ns=quay.io", "") },
		func(int) { send("GET", "/v2/app/manifests/1", "") },
		func(round int) { send("PUT", "/v2/app/manifests/1", builds[round%2]) },
	} {
		clients.Go(func() {
			for round := range 300 {
				request(round)
			}
		})
	}
	k.pruneDuring(&clients, api.Prune{MaxSize: 1})
}

func TestTagListIsWholeOrAnError(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	k.wantPull("quay.io/t/app:1", mock.Image("t/app:1"))
	k.push("quay.io/t/own:dev", newImage())
	for _, c := range []struct{ upstream, cached, standIn int }{{404, 200, 200}, {403, 404, 200}, {503, 502, 502}} {
		mock.Heal()
		mock.Fail(mockregistry.Fault{Status: c.upstream, Header: map[string]string{"Retry-After": "3600"}})
		k.want(c.cached, "GET", "/v2/quay.io/t/app/tags/list", "")
		k.want(c.standIn, "GET", "/v2/quay.io/t/own/tags/list", "")
	}
}

func TestBodyLongerThanItsManifestSaysIsCutOff(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	image := mock.Image("t/app:1")
	layer, content := firstLayer(image)
	mock.Fail(mockregistry.Fault{Path: layer, Status: 200, Body: string(content) + strings.Repeat("x", 1<<20)})
	k.wantPull("quay.io/t/app:1", image)
	expect.Equal(t, "stored bytes", expect.Must(os.Stat(k.blobPath(layer))).Size(), int64(len(content)))
}

func TestSlowUpstreamHoldsUpNeitherHeadersNorAPush(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{AnswerTimeout: time.Millisecond})
	image := expect.Must(random.Image(512, 1))
	check(mock.Put("t/app:1", image))
	layer, content := firstLayer(image)
	k.want(200, "GET", "/v2/quay.io/t/app/manifests/1", "")
	mock.Fail(mockregistry.Fault{Path: "/t/hung/", Hang: true})
	mock.Fail(mockregistry.Fault{Path: layer, Delay: 200 * time.Millisecond})

	expect.Equal(t, "a slow layer", k.want(200, "GET", "/v2/quay.io/t/app/blobs/"+layer, "").body, string(content))
	hung := k.open(k.request("GET", fmt.Sprint("/v2/quay.io/t/hung/blobs/", digest.FromString("hung")), nil))
	defer hung.Body.Close()
	expect.Equal(t, "status before the first byte", hung.StatusCode, 200)
	expect.Contains(t, k.want(404, "HEAD", "/v2/quay.io/t/hung/manifests/1", "").header.Get(api.ReasonHeader), "has not answered")
	k.goOffline()
	if _, err := io.ReadAll(hung.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("a download that failed ended with %v", err)
	}
}

func TestRefusedHEADKeepsItsReasonAndAdvice(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{Username: "ci", Password: "new"})
	k := start(t, server.Options{}).handOver("/p", withLogin(mapped("quay.io", mock.URL), "ci", "expired"))
	expect.Contains(t, k.want(404, "HEAD", "/v2/t/app/manifests/1?ns=quay.io", "").header.Get(api.ReasonHeader), "401", "kreg up")
	expect.Contains(t, expect.Must(k.Pulls(t.Context()))[0].Reason, "401", "kreg up")
}
