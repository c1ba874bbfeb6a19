package server_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestSecondDaemonIsRefused(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	at := k.want(202, "POST", "/v2/app/blobs/uploads/", "").header.Get("Location")
	k.want(202, "PATCH", at, "half")
	_, err := server.New(k.opts)
	expect.Error(t, err, k.opts.Dir, fmt.Sprint("process ", os.Getpid()))
	k.want(201, "PUT", at+"?digest="+digest.FromString("half").String(), "")
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	version := filepath.Join(t.TempDir(), "kreg/version")
	check(os.Mkdir(filepath.Dir(version), 0o755))
	check(os.WriteFile(version, []byte("2\n"), 0o644))
	dir := filepath.Dir(filepath.Dir(version))
	_, err := server.New(server.Options{Dir: dir})
	expect.Error(t, err, "format version 2", "upgrade kreg")
	expect.Equal(t, "files", filesIn(dir), []string{version})
}

// Links are the files that are not synced, so these are the ones that a power cut can tear.
func TestTornLinkCountsAsMissing(t *testing.T) {
	t.Parallel()
	k, mock := startCache(t, cache.Options{})
	own, cached := newImage(), mock.Image("t/app:1")
	k.push("app:1", own)
	k.wantPull("quay.io/t/app:1", cached)
	k.stop()
	for i, path := range filesIn(k.opts.Dir, "docker/registry/v2/repositories") {
		check(os.Truncate(path, int64(i%2*20)))
	}

	k = k.restart()
	k.want(404, "GET", "/v2/app/manifests/1", "")
	expect.Equal(t, "images", k.listing(), nil)
	k.push("app:1", own)
	k.wantPull("app:1", own)
	k.wantPull("quay.io/t/app:1", cached)
	expect.Equal(t, "images", k.listing(), []string{"app:1 pushed", "quay.io/t/app:1 cached"})
	expect.Equal(t, "freed", k.prune(api.Prune{}).FreedBytes, 0)
}

func TestDamagedManifestIsNotServed(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	body := indexOf("")
	k.want(201, "PUT", "/v2/app/manifests/1", body)
	check(os.WriteFile(filesIn(k.opts.Dir, "docker/registry/v2/blobs")[0], []byte(indexOf("x")), 0o644))
	k = k.restart()
	k.want(404, "GET", "/v2/app/manifests/1", "")
	k.want(201, "PUT", "/v2/app/manifests/1", body)
	expect.Equal(t, "manifest", k.want(200, "GET", "/v2/app/manifests/1", "").body, body)
}

func TestInterruptedBatchIsFinishedAtStart(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	image := newImage()
	k.push("app:1", image)
	k.stop()
	d := digest.Digest(digestOf(image))
	batch := expect.Must(json.Marshal([]store.Name{{Repo: "app", Tag: "1", Digest: d}, {Repo: "app", Tag: "2", Digest: d}}))
	check(os.WriteFile(filepath.Join(k.opts.Dir, "kreg/batch.json"), batch, 0o600))
	k = k.restart()
	k.wantPull("app:2", image)
	k.rm("app:2")
	expect.Equal(t, "images", k.restart().listing(), []string{"app:1 pushed"})
}

func TestFailedBatchIsUndone(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	one, two := newImage(), newImage()
	k.push("app:1", one)
	k.push("app:2", two)
	// A dangling symbolic link reads as a missing tag, and cannot be written through.
	if err := os.Symlink("nowhere", filepath.Join(k.opts.Dir, "docker/registry/v2/repositories/app/_manifests/tags/blocked")); err != nil && runtime.GOOS == "windows" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	var names []api.Name
	for _, tag := range []string{"1", "new", "blocked"} {
		names = append(names, api.Name{Name: "app:" + tag, Digest: digestOf(two), Origin: api.Pushed})
	}
	expect.Error(t, k.SetNames(t.Context(), names), "blocked")
	k = k.restart()
	k.wantPull("app:1", one)
	expect.Equal(t, "images", k.listing(), []string{"app:1 pushed", "app:2 pushed"})
}

// kreg up does this when it moves a background process into a container.
func TestStandInSurvivesBeingLaidOverACachedTag(t *testing.T) {
	t.Parallel()
	below, mock := startCache(t, cache.Options{})
	below.wantPull("quay.io/t/app:1", mock.Image("t/app:1"))
	below.stop()
	above, _ := startCache(t, cache.Options{})
	standIn := newImage()
	above.push("quay.io/t/app:1", standIn)
	above.stop()
	for _, path := range filesIn(above.opts.Dir) {
		name := expect.Must(filepath.Rel(above.opts.Dir, path))
		expect.Files(t, below.opts.Dir, map[string]string{name: string(expect.Must(os.ReadFile(path)))})
	}
	below.restart().wantPull("quay.io/t/app:1", standIn)
}
