package front_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	dockerimage "github.com/docker/docker/api/types/image"
	docker "github.com/docker/docker/client"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/hermetic/engineimage"
	"github.com/kreg-dev/kreg/internal/hermetic/front"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// rig is an engine on a Unix socket, a kreg, and a mock for quay.test and Docker Hub.
type rig struct {
	t *testing.T
	// routes answer before the fake engine does. Their paths have the version /v1.41.
	routes   *http.ServeMux
	fake     *fakeengine.Engine
	engine   *engine.Engine
	upstream *mockregistry.Server
	kreg     *inprocess.Kreg
	lock     *lockfile.File
}

func newRig(t *testing.T, flavor fakeengine.Flavor, options mockregistry.Options) *rig {
	r := &rig{t: t, routes: http.NewServeMux(), fake: fakeengine.Start(t, flavor), lock: &lockfile.File{}}
	r.upstream = mockregistry.Start(t, options)
	r.kreg = inprocess.Start(t, map[string]string{"quay.test": r.upstream.URL, "docker.io": r.upstream.URL})

	r.fake.Use()
	t.Setenv("BUILDX_BUILDER", "")
	t.Setenv("BUILDX_CONFIG", "")
	fake := &url.URL{Scheme: "http", Host: strings.TrimPrefix(r.fake.Host, "tcp://")}
	r.routes.Handle("/", httputil.NewSingleHostReverseProxy(fake))
	dir := expect.Must(os.MkdirTemp("", "kreg-")) // That of the test is too long for a socket.
	t.Cleanup(func() { os.RemoveAll(dir) })
	listener := expect.Must(net.Listen("unix", filepath.Join(dir, "engine")))
	server := &http.Server{Handler: r.routes}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	t.Setenv("DOCKER_HOST", "unix://"+listener.Addr().String())
	r.engine = expect.Must(engine.Connect(t.Context()))
	t.Cleanup(func() { r.engine.Close() })
	return r
}

func newDockerRig(t *testing.T) *rig { return newRig(t, fakeengine.Docker, mockregistry.Options{}) }

func (r *rig) pin(name string, image v1.Image) {
	r.lock.Set(expect.Must(imageref.FromString(name)).WithDigest(digestOf(image)))
}

func digestOf(image v1.Image) string { return expect.Must(image.Digest()).String() }

func idOf(image v1.Image) string { return expect.Must(image.ConfigName()).String() }

// session is a run, and Docker's client inside it.
type session struct {
	*docker.Client
	t     *testing.T
	front *front.Front
	run   *client.Run
	log   *logtest.Hook
}

func (r *rig) start(offline bool) *session {
	t := r.t
	run := expect.Must(r.kreg.Client.StartRun(t.Context(), api.NewRun{Offline: offline}))
	t.Cleanup(run.End)
	inRun := r.kreg.Client.InRun(run.ID)
	log, hook := logtest.NewNullLogger()
	f := expect.Must(front.Start(front.Options{Dir: t.TempDir(), Images: &engineimage.Supplier{
		Engine: r.engine, Kreg: inRun, Offline: offline, Log: log,
		Resolver: func(ctx context.Context) (*resolver.Resolver, error) {
			settings, err := inRun.Settings(ctx)
			return &resolver.Resolver{Kreg: inRun, Upstreams: r.kreg.Upstreams, Settings: settings, Lock: r.lock, Log: log}, err
		},
	}}))
	t.Cleanup(f.Close)
	c := expect.Must(docker.NewClientWithOpts(docker.WithHost(f.Variables()["DOCKER_HOST"]), docker.WithVersion("1.41")))
	t.Cleanup(func() { c.Close() })
	return &session{Client: c, t: t, front: f, run: run, log: hook}
}

func (s *session) pull(name string, options dockerimage.PullOptions) (string, error) {
	answer, err := s.ImagePull(s.t.Context(), name, options)
	if err != nil {
		return "", err
	}
	defer answer.Close()
	text, err := io.ReadAll(answer)
	return string(text), err
}

func (s *session) mustPull(name string) string {
	s.t.Helper()
	text, err := s.pull(name, dockerimage.PullOptions{})
	expect.OK(s.t, err)
	return text
}

func (s *session) inspect(name string) dockerimage.InspectResponse {
	s.t.Helper()
	details, err := s.ImageInspect(s.t.Context(), name)
	expect.OK(s.t, err)
	return details
}

// recorded checks the run's rows, each as "NAME DIGEST" or, with no digest, "NAME SOURCE".
func (s *session) recorded(want ...string) {
	s.t.Helper()
	var rows []string
	for _, row := range expect.Must(s.run.Record(s.t.Context())).Pulls {
		what := row.Digest
		if what == "" {
			what = strings.TrimSpace(fmt.Sprint(row.Kind, " ", row.Source))
		}
		rows = append(rows, row.Name+" "+what)
	}
	slices.Sort(rows)
	slices.Sort(want)
	expect.Equal(s.t, "the record", slices.Compact(rows), want)
}

func (s *session) warnings() string {
	var text bytes.Buffer
	for _, entry := range s.log.AllEntries() {
		if entry.Level == logrus.WarnLevel {
			text.WriteString(entry.Message + "\n")
		}
	}
	return text.String()
}

// dial returns a connection to the front on which a request has been sent.
func (s *session) dial(request string) *net.UnixConn {
	conn := expect.Must(s.Dialer()(s.t.Context())).(*net.UnixConn)
	s.t.Cleanup(func() { conn.Close() })
	expect.Must(io.WriteString(conn, request))
	return conn
}
