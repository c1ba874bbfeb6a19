//go:build unix

package server_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestAcknowledgedWorkSurvivesKill(t *testing.T) {
	t.Parallel()
	dir, mock := t.TempDir(), mockregistry.Start(t, mockregistry.Options{})
	var acknowledged sync.Map
	var started sync.Map
	for round := range 6 {
		d := startDaemon(t, dir, mock)
		progress := make(chan error, 1000)
		var clients sync.WaitGroup
		for worker := range 4 {
			clients.Go(func() {
				for i := 0; ; i++ {
					image := expect.Must(random.Image(64<<10, 2))
					name := fmt.Sprintf("t/app:%d-%d-%d", round, worker, i)
					var err error
					if worker%2 == 0 {
						started.Store(name, nil)
						err = d.tryPush(name, image)
					} else {
						check(mock.Put(name, image))
						name = "quay.io/" + name
						_, err = d.tryPull(name)
					}
					if err != nil {
						progress <- err
						return
					}
					acknowledged.Store(name, image)
					progress <- nil
				}
			})
		}
		for range 3 {
			expect.OK(t, <-progress)
		}
		time.Sleep(rand.N(30 * time.Millisecond))
		check(d.cmd.Process.Kill())
		_ = d.cmd.Wait()
		clients.Wait()
	}

	k := start(t, server.Options{Dir: dir, Overlay: api.Settings{Offline: true}})
	expect.Equal(t, "abandoned files", filesIn(dir, "kreg/tmp"), nil)
	expect.Equal(t, "stand-ins", expect.Must(k.Status(t.Context())).StandIns, []string{})
	for _, path := range filesIn(dir, "docker/registry/v2/blobs") {
		expect.Equal(t, "digest of "+path, digest.FromBytes(expect.Must(os.ReadFile(path))).Encoded(), filepath.Base(filepath.Dir(path)))
	}
	k.prune(api.Prune{})
	for name, image := range acknowledged.Range {
		k.wantPull(name.(string), image.(digester))
	}
	for name := range started.Range {
		if _, err := k.tryPull(name.(string)); err != nil {
			expect.Error(t, err, "MANIFEST_UNKNOWN") // a push that was cut is whole or absent
		}
	}
}

func TestFullDiskIsExplainedAndSurvived(t *testing.T) {
	t.Parallel()
	dir, mock := t.TempDir(), mockregistry.Start(t, mockregistry.Options{})
	d := startDaemon(t, dir, mock)
	kept, dropped, large := newImage(), newImage(), expect.Must(random.Image(1<<20, 1))
	d.push("app:kept", kept)
	d.push("app:dropped", dropped)
	cached := mock.Image("t/app:1")
	d.wantPull("quay.io/t/app:1", cached)

	for _, room := range []int{100 << 10, 0} {
		d.limitFiles(room)
		expect.Error(t, d.tryPush("app:kept", large), "is full", "kreg prune")
		d.wantPull("app:kept", kept)
		d.wantPull("quay.io/t/app:1", cached)
	}
	missing := mock.Image("t/app:2")
	_, err := d.tryPull("quay.io/t/app:2")
	expect.Error(t, err, "is full")
	layer, _ := firstLayer(missing)
	expect.Contains(t, d.want(507, "GET", "/v2/quay.io/t/app/blobs/"+layer, "").body, "is full")
	expect.Must(d.Remove(t.Context(), api.Removal{Names: []string{"app:dropped"}}))
	expect.Equal(t, "manifests pruned on a full disk", expect.Must(d.Prune(t.Context(), api.Prune{})).Manifests, 1)

	d.limitFiles(1 << 30)
	d.push("app:kept", large)
	d.wantPull("app:kept", large)
	d.wantPull("quay.io/t/app:2", missing)
	expect.Eventually(t, time.Minute, "no partial file is left", func() bool { return len(filesIn(dir, "kreg/tmp")) == 0 })
}

func TestSIGTERMLetsTransfersFinish(t *testing.T) {
	t.Parallel()
	dir, mock := t.TempDir(), mockregistry.Start(t, mockregistry.Options{})
	d := startDaemon(t, dir, mock)
	layer, content := firstLayer(mock.Image("t/app:1"))
	release := make(chan struct{})
	mock.Fail(mockregistry.Fault{Path: layer, StallAfter: 10, Release: release})
	download := d.open(d.request("GET", "/v2/quay.io/t/app/blobs/"+layer, nil))
	defer download.Body.Close()

	blob := digest.FromString("before after").String()
	body, sender := io.Pipe()
	status := make(chan int)
	go func() {
		resp := d.open(d.request("POST", "/v2/app/blobs/uploads/?digest="+blob, body))
		resp.Body.Close()
		status <- resp.StatusCode
	}()
	expect.Must(io.WriteString(sender, "before "))
	expect.Eventually(t, time.Minute, "both transfers have begun", func() bool { return len(filesIn(dir, "kreg/tmp")) >= 2 })

	check(d.cmd.Process.Signal(syscall.SIGTERM))
	expect.Equal(t, "its answer to the signal", expect.Must(d.output.ReadString('\n')), "stopping\n")
	expect.Must(io.WriteString(sender, "after"))
	check(sender.Close())
	expect.Equal(t, "status of the upload", <-status, 201)
	expect.Eventually(t, time.Minute, "the daemon stops listening", func() bool {
		conn, err := net.Dial("tcp", d.Address())
		return err != nil || conn.Close() != nil
	})
	close(release)
	expect.Equal(t, "download", expect.Must(io.ReadAll(download.Body)), content)
	check(d.cmd.Wait())
	start(t, server.Options{Dir: dir}).want(200, "GET", "/v2/app/blobs/"+blob, "")
}

func TestPruneFreesThePushThatFilledTheDisk(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := startDaemon(t, dir, mockregistry.Start(t, mockregistry.Options{}))
	d.upload("full", "a layer that fitted")
	d.upload("other", "another push")
	d.want(202, "PATCH", d.want(202, "POST", "/v2/full/blobs/uploads/", "").header.Get("Location"), "one that was left half way")
	d.limitFiles(0)
	d.want(507, "POST", "/v2/full/blobs/uploads/?digest="+digest.FromString("the last").String(), "the last")

	handover := api.Handover{Project: "/p", Revision: "1"}
	check(d.HandOver(t.Context(), handover))
	pruned := expect.Must(d.Prune(t.Context(), api.Prune{}))
	expect.Equal(t, "freed, spared", []int64{pruned.FreedBytes, pruned.SparedBytes}, []int64{int64(len("a layer that fitted")), int64(len("another push"))})
	expect.Equal(t, "partial files", filesIn(dir, "kreg/tmp"), nil)

	d.limitFiles(1 << 30)
	expect.Must(d.Prune(t.Context(), api.Prune{}))
	expect.Contains(t, string(expect.Must(os.ReadFile(filepath.Join(dir, "kreg/pins.json")))), "/p")
}
