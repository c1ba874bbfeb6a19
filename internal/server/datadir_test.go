package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/expect"
	"github.com/kreg-dev/kreg/internal/mockregistry"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/store"
)

func TestSecondDaemonIsRefused(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	at := k.want(202, "POST", "/v2/app/blobs/uploads/", "").header.Get("Location")
	k.want(202, "PATCH", at, "half")
	_, err := server.New(k.opts)
	wantError(t, err, k.opts.Dir, fmt.Sprint("process ", os.Getpid()))
	k.want(201, "PUT", at+"?digest="+digest.FromString("half").String(), "")
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	version := filepath.Join(t.TempDir(), "kreg/version")
	check(os.Mkdir(filepath.Dir(version), 0o755))
	check(os.WriteFile(version, []byte("2\n"), 0o644))
	dir := filepath.Dir(filepath.Dir(version))
	_, err := server.New(server.Options{Dir: dir})
	wantError(t, err, "format version 2", "upgrade kreg")
	wantEqual(t, "files", filesIn(dir), []string{version})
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
	wantEqual(t, "images", k.listing(), nil)
	k.push("app:1", own)
	k.wantPull("app:1", own)
	k.wantPull("quay.io/t/app:1", cached)
	wantEqual(t, "images", k.listing(), []string{"app:1 pushed", "quay.io/t/app:1 cached"})
	wantEqual(t, "freed", k.prune(api.Prune{}).FreedBytes, 0)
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
	wantEqual(t, "manifest", k.want(200, "GET", "/v2/app/manifests/1", "").body, body)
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
	wantEqual(t, "images", k.restart().listing(), []string{"app:1 pushed"})
}

func TestFailedBatchIsUndone(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	one, two := newImage(), newImage()
	k.push("app:1", one)
	k.push("app:2", two)
	// A dangling symbolic link reads as a missing tag, and cannot be written through.
	if err := os.Symlink("nowhere", filepath.Join(k.opts.Dir, "docker/registry/v2/repositories/app/_manifests/tags/blocked")); err != nil {
		t.Skip(err)
	}
	var names []api.Name
	for _, tag := range []string{"1", "new", "blocked"} {
		names = append(names, api.Name{Name: "app:" + tag, Digest: digestOf(two), Origin: api.Pushed})
	}
	wantError(t, k.SetNames(t.Context(), names), "blocked")
	k = k.restart()
	k.wantPull("app:1", one)
	wantEqual(t, "images", k.listing(), []string{"app:1 pushed", "app:2 pushed"})
}

// Not parallel, since it looks at the whole process.
func TestVanishedClientLeavesNothingBehind(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{})
	k := start(t, server.Options{Overlay: mapped("quay.io", mock.URL), UploadIdle: time.Second})
	big := k.upload("app", strings.Repeat("x", 16<<20))
	send := func(request string, args ...any) net.Conn {
		conn := expect.Must(net.Dial("tcp", k.Address()))
		t.Cleanup(func() { conn.Close() })
		expect.Must(fmt.Fprintf(conn, request, args...))
		return conn
	}
	const half = "POST /v2/app/blobs/uploads/?digest=%s HTTP/1.1\r\nHost: kreg\r\nContent-Length: 99\r\n\r\nhalf"
	cut := send(half, big)
	send(half, big) // stays connected, and silent
	k.want(202, "PATCH", k.want(202, "POST", "/v2/app/blobs/uploads/", "").header.Get("Location"), "never finished")
	reader := send("GET /v2/app/blobs/%s HTTP/1.1\r\nHost: kreg\r\n\r\n", big)
	expect.Must(io.ReadFull(reader, make([]byte, 1000)))
	layer, _ := firstLayer(mock.Image("t/app:1"))
	mock.Fail(mockregistry.Fault{Path: layer, BytesPerSecond: 2000})
	follower := send("GET /v2/quay.io/t/app/blobs/%s HTTP/1.1\r\nHost: kreg\r\n\r\n", layer)
	expect.Must(io.ReadFull(follower, make([]byte, 10)))
	if len(openFiles(k.opts.Dir)) == 0 && runtime.GOOS == "linux" {
		t.Fatal("no file is open during the transfers, so this test cannot see a leak")
	}
	for _, conn := range []net.Conn{cut, reader, follower} {
		check(conn.Close())
	}

	eventually(t, "no file, descriptor or goroutine is left", func() bool {
		stacks := make([]byte, 4<<20)
		stacks = stacks[:runtime.Stack(stacks, true)]
		return len(filesIn(k.opts.Dir, "kreg/tmp"))+len(openFiles(k.opts.Dir)) == 0 && !strings.Contains(string(stacks), "kreg/internal/server/oci.") &&
			!strings.Contains(string(stacks), "kreg/internal/server/store.") && !strings.Contains(string(stacks), "kreg/internal/server/cache.")
	})
}

// openFiles lists this process's open files below dir, but for the lock. It sees none outside Linux.
func openFiles(dir string) (paths []string) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if path, _ := os.Readlink(link); strings.HasPrefix(path, dir) && filepath.Base(path) != "lock" {
			paths = append(paths, path)
		}
	}
	return paths
}
