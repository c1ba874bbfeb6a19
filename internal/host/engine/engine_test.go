package engine

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/network"
)

func cleanEnvironment(t *testing.T) (configDir string) {
	for _, name := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_TLS", "CONTAINER_HOST", "KIND_EXPERIMENTAL_PROVIDER", "KIND_EXPERIMENTAL_DOCKER_NETWORK"} {
		t.Setenv(name, "")
	}
	configDir = t.TempDir()
	t.Setenv("DOCKER_CONFIG", configDir)
	return configDir
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestLocateFollowsTheDockerCLI(t *testing.T) {
	dir := cleanEnvironment(t)
	for name, host := range map[string]string{"colima": "unix:///colima.sock", "far": "ssh://me@far.test"} {
		write(t, filepath.Join(dir, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "meta.json"), `{"Endpoints":{"docker":{"Host":"`+host+`"}}}`)
	}
	write(t, filepath.Join(dir, "config.json"), `{"currentContext": "colima"}`)
	expect := func(host, remote string) {
		t.Helper()
		if got, err := Locate(); err != nil || got.Host != host || got.RemoteHost() != remote {
			t.Errorf("Locate() = %+v (remote %q), %v; want %s", got, got.RemoteHost(), err, host)
		}
	}

	expect("unix:///colima.sock", "")
	t.Setenv("DOCKER_CONTEXT", "far")
	expect("ssh://me@far.test", "far.test")
	t.Setenv("DOCKER_CONTEXT", "gone")
	if _, err := Locate(); err == nil || !strings.Contains(err.Error(), `"gone"`) {
		t.Errorf("with an unknown context: %v", err)
	}
	t.Setenv("DOCKER_HOST", "tcp://localhost:2375")
	expect("tcp://localhost:2375", "")

	if runtime.GOOS == "linux" {
		t.Setenv("DOCKER_HOST", "")
		t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "podman")
		t.Setenv("XDG_RUNTIME_DIR", dir)
		write(t, filepath.Join(dir, "podman", "podman.sock"), "")
		expect("unix://"+dir+"/podman/podman.sock", "")
	}
}

func TestMissingSocketIsNoEngine(t *testing.T) {
	socket := filepath.Join(cleanEnvironment(t), "s")
	t.Setenv("DOCKER_HOST", "unix://"+socket)
	if _, err := Connect(t.Context()); !errors.Is(err, ErrNone) || !strings.Contains(err.Error(), "from DOCKER_HOST") {
		t.Errorf("with no socket: %v", err)
	}
	write(t, socket, "")
	if _, err := Connect(t.Context()); err == nil || errors.Is(err, ErrNone) {
		t.Errorf("with a socket that nothing serves: %v", err)
	}
}

// fakeEngine has networks and nothing else.
type fakeEngine struct {
	networks []network.Summary
	noIPv6   bool
}

func (f *fakeEngine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := json.NewEncoder(w)
	switch last := path.Base(r.URL.Path); last {
	case "_ping", "version":
		_ = out.Encode(json.RawMessage(`{"Os": "linux", "Arch": "amd64"}`))
	case "networks":
		_ = out.Encode(f.networks)
	case "create":
		var request network.CreateRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		created := network.Summary{Name: request.Name, Options: request.Options, EnableIPv6: request.EnableIPv6 != nil}
		if created.EnableIPv6 && f.noIPv6 {
			http.Error(w, "Cannot read IPv6 setup for bridge", http.StatusInternalServerError)
			return
		}
		if request.IPAM != nil {
			created.IPAM = *request.IPAM
		}
		f.networks = append(f.networks, created)
		_ = out.Encode(network.CreateResponse{})
	default:
		_ = out.Encode(f.networks[slices.IndexFunc(f.networks, func(n network.Summary) bool { return n.Name == last })])
	}
}

func (f *fakeEngine) ensure(t *testing.T) (mtuErr error) {
	t.Helper()
	cleanEnvironment(t)
	server := httptest.NewServer(f)
	defer server.Close()
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	e, err := Connect(t.Context())
	if err == nil {
		err = e.EnsureKindNetwork(t.Context())
	}
	if err != nil || len(f.networks) != 2 {
		t.Fatalf("got the networks %+v and %v", f.networks, err)
	}
	return e.CheckMTU(t.Context())
}

func TestKindNetworkIsMadeAsKindWould(t *testing.T) {
	for _, noIPv6 := range []bool{false, true} {
		f := &fakeEngine{noIPv6: noIPv6, networks: []network.Summary{{Name: "bridge", Options: map[string]string{mtuOption: "1400"}}}}
		if err := f.ensure(t); err != nil {
			t.Error(err)
		}
		kind := f.networks[1]
		if kind.Name != "kind" || kind.Options[mtuOption] != "1400" || kind.Options[masqueradeOption] != "true" || kind.EnableIPv6 == noIPv6 {
			t.Errorf("no IPv6 = %v: made %+v", noIPv6, kind)
		}
		if !noIPv6 && kind.IPAM.Config[0].Subnet != "fc00:f853:ccd:e793::/64" {
			t.Errorf("subnets: %+v", kind.IPAM)
		}
	}
}

func TestExistingNetworkIsKeptAndItsMTUPointedOut(t *testing.T) {
	f := &fakeEngine{networks: []network.Summary{{Name: "bridge", Options: map[string]string{mtuOption: "1400"}}, {Name: "kind"}}}
	if err := f.ensure(t); err == nil || !strings.Contains(err.Error(), "MTU 1500") || !strings.Contains(err.Error(), "1400") {
		t.Errorf("CheckMTU = %v", err)
	}
}
