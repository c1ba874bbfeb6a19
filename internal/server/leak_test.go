package server_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// Not parallel, since it looks at the whole process.
func TestVanishedClientLeavesNothingBehind(t *testing.T) {
	mock := mockregistry.Start(t, mockregistry.Options{})
	k := start(t, server.Options{Overlay: mapped("quay.io", mock.URL), UploadIdle: 5 * time.Second})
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

	expect.Eventually(t, time.Minute, "no file, descriptor or goroutine is left", func() bool {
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
