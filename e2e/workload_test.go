//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/selfimage"
	"github.com/kreg-dev/kreg/internal/image/layer"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

var connectEngine = sync.OnceValues(func() (*engine.Engine, error) { return engine.Connect(context.Background()) })

var testprogImage = sync.OnceValues(func() (v1.Image, error) {
	e, err := connectEngine()
	if err != nil {
		return nil, err
	}
	binary, err := selfimage.Open(suite.testprog, e.Platform.Architecture)
	if err != nil {
		return nil, err
	}
	return binary.Image(context.Background())
})

// workload returns an image of testprog that prints message and exits. All such
// images share their first layer.
func workload(t *testing.T, message string) v1.Image {
	t.Helper()
	top := must(layer.New(layer.File{Path: "/message", Data: []byte(message)}))(t)
	image := must(mutate.AppendLayers(must(testprogImage())(t), top))(t)
	config := must(image.ConfigFile())(t).Config
	config.Cmd = []string{"say"}
	return must(mutate.Config(image, config))(t)
}

func digestOf(t *testing.T, image v1.Image) string {
	t.Helper()
	return must(image.Digest())(t).String()
}

// push stores an image or index in a plain-HTTP registry.
func push(t *testing.T, ref string, content remote.Taggable, options ...remote.Option) {
	t.Helper()
	if err := remote.Push(must(name.ParseReference(ref, name.Insecure))(t), content, options...); err != nil {
		t.Fatal(err)
	}
}

// toEngine gives the engine an image, as `docker build -t tag` would, for the
// length of the test.
func (r *rig) toEngine(t *testing.T, tag string, image v1.Image) {
	t.Helper()
	if err := must(connectEngine())(t).LoadImage(t.Context(), tag, image); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.attempt(t, suite.engine, "rmi", tag) })
}

// awaitFills waits until the registry has completed the images that nodes pulled.
func (r *rig) awaitFills(t *testing.T) {
	t.Helper()
	if err := client.Local(r.port).AwaitFills(t.Context(), func() {}); err != nil {
		t.Fatal(err)
	}
}

// sidecar is a container of testprog on the kind network.
type sidecar struct {
	rig  *rig
	name string
	// url is its port as containers reach it, and host as the test does.
	url, host string
}

// startSidecar runs testprog with args until the test ends.
func (r *rig) startSidecar(t *testing.T, args ...string) *sidecar {
	t.Helper()
	s := &sidecar{rig: r, name: unique(), host: fmt.Sprint("127.0.0.1:", freePort(t))}
	s.url = "http://" + s.name + ":5000"
	if err := must(connectEngine())(t).EnsureKindNetwork(t.Context()); err != nil {
		t.Fatal(err)
	}
	image := "localhost/" + s.name + ":1"
	r.toEngine(t, image, workload(t, s.name))
	t.Cleanup(func() { r.quietly(suite.engine, "rm", "-f", s.name) })
	r.run(t, suite.engine, append([]string{"run", "-d", "--name", s.name, "--network", "kind", "-p", s.host + ":5000", image}, args...)...)
	eventually(t, func() error {
		resp, err := http.Get("http://" + s.host + "/mock/requests")
		if err == nil {
			resp.Body.Close()
		}
		return err
	})
	return s
}

func (s *sidecar) stop(t *testing.T) {
	t.Helper()
	s.rig.run(t, suite.engine, "kill", s.name)
}

// mockUpstream is a registry to give to `kreg up --upstream HOST=url`.
type mockUpstream struct{ *sidecar }

func (r *rig) startUpstream(t *testing.T, options mockregistry.Options) *mockUpstream {
	t.Helper()
	return &mockUpstream{r.startSidecar(t, "upstream", string(must(json.Marshal(options))(t)))}
}

// mapUpstream starts the registry with a new mock for host, until the test ends.
// It then leaves the registry online and without pins.
func (r *rig) mapUpstream(t *testing.T, host string) *mockUpstream {
	t.Helper()
	u := r.startUpstream(t, mockregistry.Options{})
	t.Cleanup(func() { r.in(suite.dir).kreg(t, "up", "--online", "--upstream", host+"=", "--takeover") })
	r.kreg(t, "up", "--upstream", host+"="+u.url)
	return u
}

// put stores content under a name such as "t/app:1".
func (u *mockUpstream) put(t *testing.T, ref string, content remote.Taggable, options ...remote.Option) {
	t.Helper()
	push(t, u.host+"/"+ref, content, options...)
}

// reset forgets the requests so far.
func (u *mockUpstream) reset(t *testing.T) {
	t.Helper()
	u.control(t, http.MethodDelete)
}

// count says how many requests since the last reset had this method and a path
// that contains part. An empty string matches all.
func (u *mockUpstream) count(t *testing.T, method, part string) (n int) {
	t.Helper()
	for _, request := range decode[[]mockregistry.Request](t, u.control(t, http.MethodGet)) {
		if (method == "" || request.Method == method) && strings.Contains(request.Path, part) {
			n++
		}
	}
	return n
}

func (u *mockUpstream) control(t *testing.T, method string) string {
	t.Helper()
	resp, err := http.DefaultClient.Do(must(http.NewRequest(method, "http://"+u.host+"/mock/requests", nil))(t))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body))(t))
}
