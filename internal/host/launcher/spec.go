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
	return s.Image == other.Image && s.DataDir == other.DataDir && s.Listen == other.Listen && slices.Equal(s.Proxy, other.Proxy)
}

// wanted is a spec, and the binary from which to make its image if need be.
type wanted struct {
	spec
	binary selfimage.Binary
}

// plan decides what the container should be. It changes nothing.
func (c *containerRuntime) plan(ctx context.Context, existing *found, r record, reset bool) (wanted, error) {
	if host := c.engine.Location.RemoteHost(); host != "" && (r.Listen == "" || net.ParseIP(r.Listen).IsLoopback()) {
		return wanted{}, fmt.Errorf("the engine is on %s, whose loopback this machine cannot reach: run `kreg up --listen 0.0.0.0` if that machine's network is private, as in Docker-in-Docker", host)
	}
	binary, err := selfimage.Find(ctx, c.engine.Platform.Architecture, c.Log)
	if err != nil {
		return wanted{}, err
	}
	want := wanted{binary: binary, spec: spec{
		Build:   build{Version: version.String(), ID: binary.ID, Modified: binary.Modified},
		Image:   "localhost/kreg:" + binary.ID,
		DataDir: r.DataDir,
		Listen:  r.Listen,
	}}
	var unreachable []string
	want.Proxy, unreachable = ProxyVariables(c.engine)
	for _, name := range unreachable {
		c.Log.Warnf("%s is on this machine's loopback, which a container cannot reach, so the registry goes without it: give the proxy an address that containers can reach", name)
	}
	if existing == nil {
		return want, nil
	}
	if len(want.Proxy) == 0 && !reset {
		want.Proxy = existing.spec.Proxy
	}
	if running := existing.spec.Build; !want.Build.newerThan(running) {
		if running.newerThan(want.Build) {
			c.Log.Infof("The container runs a newer kreg (%s) than this one (%s), and keeps it", running.Version, want.Build.Version)
		}
		want.Build, want.Image = running, existing.spec.Image
	}
	return want, nil
}

// configs turns a spec into what the engine's API takes.
func (c *containerRuntime) configs(ctx context.Context, s spec) (*container.Config, *container.HostConfig, error) {
	label, err := json.Marshal(s)
	if err != nil {
		return nil, nil, err
	}
	port := strconv.Itoa(c.Home.Port)
	exposed := nat.Port(port + "/tcp")
	stopSeconds := int(stopTimeout.Seconds())
	config := &container.Config{
		Image:        s.Image,
		Cmd:          []string{"serve", "--addr", "0.0.0.0:" + port, "--data-dir", dataPath},
		Env:          s.Proxy,
		Labels:       map[string]string{specLabel: string(label)},
		ExposedPorts: nat.PortSet{exposed: {}},
		StopTimeout:  &stopSeconds,
	}
	if remote := c.engine.Location.RemoteHost(); remote != "" {
		config.Cmd = append(config.Cmd, "--allow-host", remote)
	}
	// Each binding names its address. One left to the engine is also published
	// on IPv6, where it can hang once the container is on the kind network.
	bindings := []nat.PortBinding{{HostIP: cmp.Or(s.Listen, loopback), HostPort: port}}
	if ip := net.ParseIP(bindings[0].HostIP); !ip.Equal(net.IPv4zero) && ip.String() != loopback {
		bindings = append(bindings, nat.PortBinding{HostIP: loopback, HostPort: port})
	}
	host := &container.HostConfig{
		// Rootless podman lets a container join networks only if it began on a bridge.
		NetworkMode:   container.NetworkMode(c.engine.KindNetwork()),
		PortBindings:  nat.PortMap{exposed: bindings},
		RestartPolicy: container.RestartPolicy{Name: container.RestartPolicyAlways},
		SecurityOpt:   []string{"no-new-privileges"},
	}
	if s.DataDir == "" {
		host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: c.volume(), Target: dataPath}}
		return config, host, nil
	}

	// Unlike Mounts, Binds makes a missing folder, which a remote engine needs.
	host.Binds = []string{s.DataDir + ":" + dataPath + ":z"}
	if c.engine.Location.RemoteHost() != "" {
		return config, host, nil
	}
	if err := os.MkdirAll(s.DataDir, 0o755); err != nil {
		return nil, nil, fmt.Errorf("--data-dir: %w", err)
	}
	rootless, err := c.engine.Rootless(ctx)
	if runtime.GOOS == "linux" && !rootless {
		// The files stay the user's, to delete and to serve from a process.
		config.User = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	}
	return config, host, err
}
