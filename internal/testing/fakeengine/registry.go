package fakeengine

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/registry"
)

const architecture = runtime.GOARCH

// AddRegistry presents the server at address, which is on loopback, as a running
// container that publishes its port. Nodes reach it at name and that port once
// it is on their network.
func (e *Engine) AddRegistry(name, address string) {
	host, port, _ := net.SplitHostPort(address)
	bindings := nat.PortMap{nat.Port(port + "/tcp"): {{HostIP: host, HostPort: port}}}
	e.Add(Container{Name: name, HostConfig: container.HostConfig{PortBindings: bindings}, address: address})
}

// SkipSelfBuild puts a tiny program where kreg looks for its own Linux binary.
// Without it, a test that makes kreg's image would compile kreg.
func SkipSelfBuild(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this machine's programs are not Linux programs")
	}
	self := expect.Must(filepath.EvalSymlinks(expect.Must(os.Executable())))
	beside := filepath.Join(filepath.Dir(self), "kreg-linux-"+architecture)
	expect.OK(t, os.Symlink(expect.Must(exec.LookPath("true")), beside))
	t.Cleanup(func() { os.Remove(beside) })
}

// serveRegistry does what `kreg serve` would in c, on its published port.
func (e *Engine) serveRegistry(c *Container) reply {
	for _, bindings := range c.HostConfig.PortBindings {
		c.address = net.JoinHostPort("127.0.0.1", bindings[0].HostPort)
	}
	listener, err := net.Listen("tcp", c.address)
	if err != nil {
		c.State = container.StateCreated
		return failure(http.StatusInternalServerError, "Bind for %s failed: port is already allocated", c.address)
	}
	handler, err := registry.New(registry.Options{Dir: e.dataDir(c)})
	if err != nil {
		listener.Close()
		c.Log += "kreg: " + err.Error() + "\n"
		c.State = container.StateExited
		return noContent()
	}
	c.Log += "listens on " + c.address + "\n"
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // It ends when it is closed.
	c.stopServer = func() {
		server.Close()
		listener.Close()
		handler.Close()
	}
	e.t.Cleanup(func() { e.locked(c.stop) })
	return noContent()
}

// dataDir returns the folder behind a container's one volume or bind mount.
func (e *Engine) dataDir(c *Container) string {
	if len(c.HostConfig.Mounts) > 0 {
		return e.volumes[c.HostConfig.Mounts[0].Source]
	}
	source, _, _ := strings.Cut(c.HostConfig.Binds[0], ":")
	return source
}

// copyIn writes to a node's root, and to another container's data, whatever path is asked for.
func (e *Engine) copyIn(c *Container, r *http.Request) reply {
	files, err := unpack(r.Body)
	if err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	if !c.isNode() {
		expect.Files(e.t, e.dataDir(c), files)
		return reply{status: http.StatusOK}
	}
	for name, content := range files {
		c.Files["/"+name] = content
	}
	return reply{status: http.StatusOK}
}
