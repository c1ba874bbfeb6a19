package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/client"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// ErrNone means that this machine has no sign of an engine.
var ErrNone = errors.New(
	"found no container engine: DOCKER_HOST is not set, and neither Docker's nor podman's socket exists")

// Location is where an engine listens, and why kreg looks there.
type Location struct {
	Host string
	// Reason completes "the engine at Host, from ...".
	Reason string
	// Chosen is whether the environment names this engine.
	Chosen bool

	tls        bool
	tlsDir     string
	skipVerify bool
}

// Locate finds the engine as the docker CLI does: by DOCKER_HOST, then by the
// Docker context, then at the default socket. Failing those, it tries podman's
// socket. It dials nothing.
func Locate() (Location, error) {
	preferPodman := os.Getenv("KIND_EXPERIMENTAL_PROVIDER") == "podman"
	if host := os.Getenv("CONTAINER_HOST"); preferPodman && host != "" {
		return Location{Host: host, Reason: "CONTAINER_HOST", Chosen: true}, nil
	}
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return locateHost(host), nil
	}
	if preferPodman {
		return firstSocket(podmanSockets())
	}
	if name, chosen := currentContext(); name != "" && name != "default" {
		return locateContext(name, chosen)
	}
	return firstSocket(append([]string{client.DefaultDockerHost}, podmanSockets()...))
}

func locateHost(host string) Location {
	verify := os.Getenv(client.EnvTLSVerify) != ""
	return Location{
		Host:       host,
		Reason:     client.EnvOverrideHost,
		Chosen:     true,
		tls:        verify || os.Getenv("DOCKER_TLS") != "",
		tlsDir:     cmp.Or(os.Getenv(client.EnvOverrideCertPath), configDir()),
		skipVerify: !verify,
	}
}

// currentContext returns the Docker context in force, and whether the
// environment names it.
func currentContext() (name string, chosen bool) {
	if name := os.Getenv("DOCKER_CONTEXT"); name != "" {
		return name, true
	}
	file, err := config.Load(configDir())
	if err != nil {
		return "", false
	}
	return file.CurrentContext, false
}

func firstSocket(hosts []string) (Location, error) {
	for _, host := range hosts {
		_, path, _ := strings.Cut(host, "://")
		if existing(path) != "" {
			return Location{Host: host, Reason: "its default socket"}, nil
		}
	}
	return Location{}, ErrNone
}

// RemoteHost returns the name of the engine's machine, or "" when that is this
// one. A remote engine's files and loopback are not the client's.
func (l Location) RemoteHost() string {
	u, err := url.Parse(l.Host)
	if err != nil {
		return ""
	}
	overNetwork := u.Scheme == "tcp" || u.Scheme == "ssh"
	if !overNetwork || IsLocal(u.Hostname()) {
		return ""
	}
	return u.Hostname()
}

// socketMissing reports whether the location is a socket file that does not exist.
func (l Location) socketMissing() bool {
	path, isSocket := strings.CutPrefix(l.Host, "unix://")
	if !isSocket {
		return false
	}
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// IsLocal reports whether a host name or address means the machine, or the
// container, that uses it.
func IsLocal(host string) bool { return imageref.IsLoopback(host) || net.ParseIP(host).IsUnspecified() }

// configDir is config.Dir, but follows the environment after its first call.
func configDir() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv(config.EnvOverrideConfigDir), filepath.Join(home, ".docker"))
}

// locateContext reads the docker CLI's store of contexts. That CLI's own reader
// would bring a second Docker client into the binary.
func locateContext(name string, chosen bool) (Location, error) {
	sum := sha256.Sum256([]byte(name))
	id := hex.EncodeToString(sum[:])
	text, err := os.ReadFile(filepath.Join(configDir(), "contexts", "meta", id, "meta.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return Location{}, fmt.Errorf("there is no Docker context %q: choose one from `docker context ls`", name)
	}
	if err != nil {
		return Location{}, fmt.Errorf("reading the Docker context %q: %w", name, err)
	}
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	if err := json.Unmarshal(text, &meta); err != nil {
		return Location{}, fmt.Errorf("reading the Docker context %q: %w", name, err)
	}
	endpoint := meta.Endpoints.Docker
	tlsDir := filepath.Join(configDir(), "contexts", "tls", id, "docker")
	return Location{
		Host:       endpoint.Host,
		Reason:     fmt.Sprintf("the Docker context %q", name),
		Chosen:     chosen,
		tls:        existing(tlsDir) != "" || endpoint.SkipTLSVerify,
		tlsDir:     tlsDir,
		skipVerify: endpoint.SkipTLSVerify,
	}, nil
}

func podmanSockets() []string {
	switch runtime.GOOS {
	case "windows":
		return []string{"npipe:////./pipe/podman-machine-default"}
	case "darwin":
		return []string{"unix://" + filepath.Join(os.TempDir(), "podman", "podman-machine-default-api.sock")}
	}
	rootful := "unix:///run/podman/podman.sock"
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		return []string{"unix://" + filepath.Join(dir, "podman", "podman.sock"), rootful}
	}
	return []string{rootful}
}

// existing returns path, or "" when nothing is there.
func existing(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}
