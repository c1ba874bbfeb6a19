//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// holds fails the test unless the registry serves name with that digest.
func (r *rig) holds(t *testing.T, name, digest string) {
	t.Helper()
	if got := digestOf(t, must(crane.Pull(r.host+"/"+name))(t)); got != digest {
		t.Errorf("%s is %s, want %s", name, got, digest)
	}
}

func (r *rig) inspect(t *testing.T, format string) string {
	t.Helper()
	return r.run(t, suite.engine, "inspect", "--format", format, r.container)
}

func TestContainerLifecycle(t *testing.T) {
	r := newRig(t)
	image := workload(t, "kept")

	// Runs beside each other agree on one container.
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			if got := r.try(t, "up"); got.code != 0 {
				t.Errorf("up: %+v", got)
			}
		})
	}
	wg.Wait()
	if got, want := r.run(t, suite.engine, "port", r.container), fmt.Sprintf("%d/tcp -> 127.0.0.1:%[1]d", r.port); got != want {
		t.Errorf("published %q, want %q", got, want)
	}
	expect.Contains(t, r.inspect(t, "{{.HostConfig.RestartPolicy.Name}}"), "always")
	push(t, r.host+"/app:1", image)
	push(t, fmt.Sprint("127.0.0.1:", r.port, "/app:2"), image)

	r.kreg(t, "down")
	r.kreg(t, "down")
	r.fails(t, "status")
	// Any command that needs the registry starts it.
	expect.Contains(t, r.kreg(t, "images"), "app:1", "app:2")
	r.kreg(t, "down", "--purge")
	if volumes := r.run(t, suite.engine, "volume", "ls", "-q", "--filter", "name="+r.container); volumes != "" {
		t.Errorf("purge left %s", volumes)
	}
}

func TestBusyPort(t *testing.T) {
	r := newRig(t)
	listener := must(net.Listen("tcp", fmt.Sprint("127.0.0.1:", r.port)))(t)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	expect.Contains(t, r.fails(t, "up"), fmt.Sprint("port ", r.port), "--port")
	expect.Contains(t, r.fails(t, "doctor"), `"port" is broken`)
	if left := r.run(t, suite.engine, "ps", "-aq", "--filter", "name="+r.container) + r.run(t, suite.engine, "volume", "ls", "-q", "--filter", "name="+r.container); left != "" {
		t.Errorf("left behind: %s", left)
	}
	other := newRig(t)
	expect.Contains(t, r.with(other.env...).kreg(t, "up"), other.host)
}

func TestLoopbackUpstreamIsExplained(t *testing.T) {
	r := newRig(t)
	expect.Contains(t, r.fails(t, "up", "--upstream", "quay.io=http://127.0.0.1:5000"), "container itself", "kind network", "--runtime process")
	r.fails(t, "status")
}

func TestProcessMovesIntoAContainer(t *testing.T) {
	r := newRig(t)
	inVolume, inProcess := workload(t, "volume"), workload(t, "process")
	r.kreg(t, "up")
	push(t, r.host+"/app:volume", inVolume)
	expect.Contains(t, r.fails(t, "up", "--runtime", "process", "--data-dir", r.write(t, "file", "")+"/data"), "not a directory")
	r.holds(t, "app:volume", digestOf(t, inVolume))
	expect.Contains(t, r.kreg(t, "up", "--runtime", "process"), "background process")
	push(t, r.host+"/app:process", inProcess)
	expect.Contains(t, r.kreg(t, "up", "--offline"), "background process")

	expect.Contains(t, r.kreg(t, "up", "--runtime", "auto"), "container", "offline")
	r.holds(t, "app:volume", digestOf(t, inVolume))
	r.holds(t, "app:process", digestOf(t, inProcess))

	// Nodes reach only a container, so it moves before the missing node image is noticed.
	r.kreg(t, "up", "--runtime", "process")
	r.fails(t, "cluster", "create", "--name", unique(), "--image", r.host+"/no-such-node:1")
	expect.Contains(t, r.kreg(t, "status"), "container "+r.container)
}

func TestDataDirIsRememberedAndKept(t *testing.T) {
	r := newRig(t)
	image := workload(t, "in a folder")
	r.kreg(t, "up", "--data-dir", "data")
	push(t, r.host+"/app:1", image)
	r.kreg(t, "down")
	r.kreg(t, "up")
	r.holds(t, "app:1", digestOf(t, image))

	// A folder that cannot be served leaves the old container running.
	r.write(t, "file", "")
	r.fails(t, "up", "--data-dir", "file/data")
	r.holds(t, "app:1", digestOf(t, image))

	r.kreg(t, "down", "--purge")
	r.kreg(t, "up", "--runtime", "process", "--data-dir", "data")
	r.holds(t, "app:1", digestOf(t, image))
}

func TestOnlyANewerKregReplacesTheContainer(t *testing.T) {
	r := newRig(t)
	release := func(version string) string {
		path := filepath.Join(t.TempDir(), "kreg")
		r.in(repoPath(t)).run(t, "go", "build", "-o", path, "-ldflags=-s -w -X github.com/kreg-dev/kreg/internal/base/version.release="+version, ".")
		return path
	}
	older, newer := release("v1.9.0"), release("v1.10.0")
	// The version decides, not the time of the file.
	if err := os.Chtimes(newer, time.Time{}, time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	image := workload(t, "kept")
	r.run(t, older, "up")
	push(t, r.host+"/app:1", image)
	oldImage := r.inspect(t, "{{.Config.Image}}")

	r.run(t, newer, "up")
	id, newImage := r.inspect(t, "{{.Id}}"), r.inspect(t, "{{.Config.Image}}")
	t.Cleanup(func() {
		r.kreg(t, "down")
		r.run(t, suite.engine, "rmi", newImage)
	})
	expect.Contains(t, r.run(t, older, "up", "-o", "json"), "v1.10.0")
	if r.inspect(t, "{{.Id}}") != id {
		t.Error("the older kreg replaced the container")
	}
	// Even a change that needs a new container keeps the newer kreg in it.
	expect.Contains(t, r.with("HTTPS_PROXY=http://proxy.test:3128").run(t, older, "up", "-o", "json"), "v1.10.0")
	r.holds(t, "app:1", digestOf(t, image))
	if strings.Contains(r.run(t, suite.engine, "images", "--format", "{{.Repository}}:{{.Tag}}"), oldImage) {
		t.Errorf("%s was left in the engine", oldImage)
	}
}
