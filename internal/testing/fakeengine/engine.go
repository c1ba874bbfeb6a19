// Package fakeengine is a container engine for tests: an HTTP server that speaks
// as much of the Docker API as kreg uses. Its kind nodes are files in memory that
// know the commands that kreg runs, and its kreg containers are real registries
// in the test's process.
package fakeengine

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/system"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// Flavor is the engine that the fake answers as.
type Flavor string

// The flavors.
const (
	// Docker is Docker 20.10, with the classic image store.
	Docker Flavor = "docker"
	// DockerContainerd is Docker 28, with the containerd image store.
	DockerContainerd Flavor = "docker-containerd"
	// Podman is podman 5, through its Docker API.
	Podman Flavor = "podman"
)

// Flavors returns all of them.
func Flavors() []Flavor { return []Flavor{Docker, DockerContainerd, Podman} }

// Engine is a running fake. It is safe for concurrent use.
type Engine struct {
	// Host is the value of DOCKER_HOST that names it.
	Host string

	t      testing.TB
	flavor Flavor
	routes *http.ServeMux

	mu         sync.Mutex
	lastID     int
	containers []*Container
	images     []*Image
	networks   []network.Summary
	// volumes are folders by name.
	volumes  map[string]string
	execs    map[string]*execution
	faults   []*fault
	requests []string
}

// Start runs an empty engine until the test ends.
func Start(t testing.TB, flavor Flavor) *Engine {
	e := &Engine{
		t:        t,
		flavor:   flavor,
		routes:   http.NewServeMux(),
		networks: []network.Summary{{Name: network.NetworkBridge, ID: network.NetworkBridge}},
		volumes:  map[string]string{},
		execs:    map[string]*execution{},
	}
	e.route("/_ping", func(*http.Request) reply { return reply{status: http.StatusOK} })
	e.route("GET /version", e.version)
	e.route("GET /info", e.info)
	e.routeContainers()
	e.routeExec()
	e.routeImages()
	e.routeNetworks()
	server := httptest.NewServer(http.HandlerFunc(e.serveHTTP))
	t.Cleanup(server.Close)
	e.Host = "tcp://" + server.Listener.Addr().String()
	return e
}

// Use makes the fake the engine that the environment names, for the rest of the
// test, and returns a client of it.
func (e *Engine) Use() *engine.Engine {
	e.t.Helper()
	for _, name := range []string{
		"DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_API_VERSION", "KIND_CLUSTER_NAME",
		"KIND_EXPERIMENTAL_PROVIDER", "KIND_EXPERIMENTAL_DOCKER_NETWORK", "KIND_EXPERIMENTAL_PODMAN_NETWORK",
	} {
		e.t.Setenv(name, "")
	}
	e.t.Setenv("DOCKER_CONFIG", e.t.TempDir())
	e.t.Setenv("DOCKER_HOST", e.Host)
	client, err := engine.Connect(e.t.Context())
	if err != nil {
		e.t.Fatal(err)
	}
	e.t.Cleanup(func() { client.Close() })
	return client
}

// fault is a request that the engine does not serve as usual.
type fault struct {
	request *regexp.Regexp
	// before runs first, and returns the message of a failure or "".
	before func() string
}

// Fail answers 500 to the requests that match pattern, until restore is called.
// A request reads as "GET /containers/json", without the API version.
func (e *Engine) Fail(pattern, message string) (restore func()) {
	return e.addFault(pattern, func() string { return message })
}

// Before calls do once, just before the first request that matches pattern is
// served. It is how a test changes the engine in the middle of an operation.
func (e *Engine) Before(pattern string, do func()) {
	var once sync.Once
	e.addFault(pattern, func() string {
		once.Do(do)
		return ""
	})
}

func (e *Engine) addFault(pattern string, before func() string) (remove func()) {
	added := &fault{request: regexp.MustCompile(pattern), before: before}
	e.locked(func() { e.faults = append(e.faults, added) })
	return func() {
		e.locked(func() { e.faults = slices.DeleteFunc(e.faults, func(f *fault) bool { return f == added }) })
	}
}

// Requests returns the requests so far that match pattern; see [Engine.Fail].
func (e *Engine) Requests(pattern string) []string {
	wanted := regexp.MustCompile(pattern)
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.requests), func(request string) bool { return !wanted.MatchString(request) })
}

var versionPrefix = regexp.MustCompile(`^/v1\.\d+`)

func (e *Engine) serveHTTP(w http.ResponseWriter, r *http.Request) {
	r.URL.Path = versionPrefix.ReplaceAllString(r.URL.Path, "")
	request := r.Method + " " + r.URL.Path
	var faults []*fault
	e.locked(func() {
		e.requests = append(e.requests, request)
		faults = slices.Clone(e.faults)
	})
	w.Header().Set("Api-Version", e.apiVersion())
	for _, f := range faults {
		if !f.request.MatchString(request) {
			continue
		}
		if message := f.before(); message != "" {
			failure(http.StatusInternalServerError, "%s", message).write(w)
			return
		}
	}
	e.routes.ServeHTTP(w, r)
}

// route serves pattern with the engine locked.
func (e *Engine) route(pattern string, handle func(*http.Request) reply) {
	e.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var answer reply
		e.locked(func() { answer = handle(r) })
		answer.write(w)
	})
}

func (e *Engine) locked(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
}

func (e *Engine) newID() string {
	e.lastID++
	return fmt.Sprintf("%012x%s", e.lastID, strings.Repeat("f", 52))
}

func (e *Engine) apiVersion() string {
	if e.flavor == DockerContainerd {
		return "1.51"
	}
	return "1.41"
}

func (e *Engine) version(*http.Request) reply {
	numbers := map[Flavor]string{Docker: "20.10.24", DockerContainerd: "28.5.2", Podman: "5.8.0"}
	component := types.ComponentVersion{Name: "Engine", Version: numbers[e.flavor]}
	if e.flavor == Podman {
		component.Name = "Podman Engine"
	}
	return success(types.Version{
		Version:    component.Version,
		APIVersion: e.apiVersion(),
		Os:         "linux",
		Arch:       architecture,
		Components: []types.ComponentVersion{component},
	})
}

func (e *Engine) info(*http.Request) reply {
	switch e.flavor {
	case DockerContainerd:
		status := [][2]string{{"driver-type", "io.containerd.snapshotter.v1"}}
		return success(system.Info{Driver: "overlayfs", DriverStatus: status})
	case Podman:
		return success(system.Info{Driver: "overlay"})
	default:
		return success(system.Info{Driver: "overlay2"})
	}
}

// reply is the answer to one request.
type reply struct {
	status int
	header map[string]string
	body   []byte
}

func success[T any](value T) reply {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return reply{status: http.StatusOK, header: map[string]string{"Content-Type": "application/json"}, body: body}
}

func noContent() reply { return reply{status: http.StatusNoContent} }

func failure(status int, format string, args ...any) reply {
	answer := success(types.ErrorResponse{Message: fmt.Sprintf(format, args...)})
	answer.status = status
	return answer
}

func (r reply) write(w http.ResponseWriter) {
	for name, value := range r.header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // A client that has left needs no answer.
}
