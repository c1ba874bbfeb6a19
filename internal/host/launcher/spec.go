package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/go-connections/nat"

	"github.com/kreg-dev/kreg/internal/base/version"
	"github.com/kreg-dev/kreg/internal/host/selfimage"
)

const (
	// specLabel holds a container's spec, and marks the container as kreg's.
	specLabel = "dev.kreg.daemon"
	dataPath  = "/data"
	// ownImagePrefix and the ID of a binary name the image that is made from it.
	ownImagePrefix = "localhost/kreg:"
)

// spec is everything about the container that a change of means a new one.
type spec struct {
	Build   build  `json:"build"`
	Image   string `json:"image"`
	DataDir string `json:"dataDir,omitempty"`
	Listen  string `json:"listen,omitempty"`
	// Proxy is read back from the container's environment.
	Proxy []string `json:"-"`
}

func (s spec) equal(other spec) bool {
	return s.Image == other.Image &&
		s.DataDir == other.DataDir &&
		s.Listen == other.Listen &&
		slices.Equal(s.Proxy, other.Proxy)
}

// wanted is a spec, and the binary from which to make its image if need be.
type wanted struct {
	spec
	binary selfimage.Binary
}

// plan decides what the container should be. It changes nothing.
func (c *containerRuntime) plan(ctx context.Context, existing *ownContainer, r record, reset bool) (wanted, error) {
	onLoopback := r.Listen == "" || net.ParseIP(r.Listen).IsLoopback()
	if host := c.engine.Location.RemoteHost(); host != "" && onLoopback {
		return wanted{}, fmt.Errorf("the engine is on %s, whose loopback this machine cannot reach: "+
			"run `kreg up --listen 0.0.0.0` if that machine's network is private, as in Docker-in-Docker", host)
	}
	binary, err := selfimage.Find(ctx, c.engine.Platform.Architecture, c.Log)
	if err != nil {
		return wanted{}, err
	}
	want := wanted{binary: binary, spec: spec{
		Build:   build{Version: version.String(), ID: binary.ID, Modified: binary.Modified},
		Image:   ownImagePrefix + binary.ID,
		DataDir: r.DataDir,
		Listen:  r.Listen,
		Proxy:   c.usableProxy(),
	}}
	if existing == nil {
		return want, nil
	}
	if len(want.Proxy) == 0 && !reset {
		want.Proxy = existing.spec.Proxy
	}
	running := existing.spec.Build
	if want.Build.newerThan(running) {
		return want, nil
	}
	if running.newerThan(want.Build) {
		c.Log.Infof("The container runs a newer kreg (%s) than this one (%s), and keeps it",
			running.Version, want.Build.Version)
	}
	want.Build = running
	want.Image = existing.spec.Image
	return want, nil
}

func (c *containerRuntime) usableProxy() []string {
	variables, unreachable := ProxyVariables(c.engine)
	for _, name := range unreachable {
		c.Log.Warnf("%s is on this machine's loopback, which a container cannot reach, so the registry goes without it: "+
			"give the proxy an address that containers can reach", name)
	}
	return variables
}

// configs turns a spec into what the engine's API takes.
func (c *containerRuntime) configs(ctx context.Context, s spec) (*container.Config, *container.HostConfig, error) {
	label, err := json.Marshal(s)
	if err != nil {
		return nil, nil, err
	}
	user, err := c.prepareDataDir(ctx, s.DataDir)
	if err != nil {
		return nil, nil, err
	}
	port := strconv.Itoa(c.Home.Port)
	exposed := nat.Port(port + "/tcp")
	config := &container.Config{
		Image:        s.Image,
		Cmd:          []string{"serve", "--addr", "0.0.0.0:" + port, "--data-dir", dataPath},
		User:         user,
		Env:          s.Proxy,
		Labels:       map[string]string{specLabel: string(label)},
		ExposedPorts: nat.PortSet{exposed: {}},
		StopTimeout:  new(int(stopTimeout.Seconds())),
	}
	if remote := c.engine.Location.RemoteHost(); remote != "" {
		config.Cmd = append(config.Cmd, "--allow-host", remote)
	}
	host := &container.HostConfig{
		// Rootless podman lets a container join networks only if it began on a bridge.
		NetworkMode:   container.NetworkMode(c.engine.KindNetwork()),
		PortBindings:  nat.PortMap{exposed: bindings(s.Listen, port)},
		RestartPolicy: container.RestartPolicy{Name: container.RestartPolicyAlways},
		SecurityOpt:   []string{"no-new-privileges"},
	}
	if s.DataDir == "" {
		host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: c.volume(), Target: dataPath}}
	} else {
		// Unlike Mounts, Binds makes a missing folder, which a remote engine needs.
		host.Binds = []string{s.DataDir + ":" + dataPath + ":z"}
	}
	return config, host, nil
}

// bindings publishes a port on listen and on loopback. Each binding names its
// address: one left to the engine is also published on IPv6, where it can hang
// once the container is on the kind network.
func bindings(listen, port string) []nat.PortBinding {
	listen = cmp.Or(listen, loopback)
	published := []nat.PortBinding{{HostIP: listen, HostPort: port}}
	if ip := net.ParseIP(listen); ip.Equal(net.IPv4zero) || ip.String() == loopback {
		return published
	}
	return append(published, nat.PortBinding{HostIP: loopback, HostPort: port})
}

// prepareDataDir makes a --data-dir of this machine. It returns the user as whom
// the container must run so that the files stay the user's, to delete and to
// serve from a process, or "" if any will do.
func (c *containerRuntime) prepareDataDir(ctx context.Context, dir string) (user string, err error) {
	if dir == "" || c.engine.Location.RemoteHost() != "" {
		return "", nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("--data-dir: %w", err)
	}
	rootless, err := c.engine.Rootless(ctx)
	if err != nil {
		return "", err
	}
	if rootless || runtime.GOOS != "linux" {
		return "", nil
	}
	return fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), nil
}
