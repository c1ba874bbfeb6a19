package mockregistry

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Server is a Registry on a loopback port, for one test.
type Server struct {
	*Registry
	// URL is http://Host, and Host is 127.0.0.1:PORT.
	URL, Host string

	t      testing.TB
	server *httptest.Server
}

// Start serves a new registry until the test ends.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	m := New(opts)
	return newServer(t, m, httptest.NewServer(m))
}

func newServer(t testing.TB, m *Registry, server *httptest.Server) *Server {
	host := strings.TrimPrefix(server.URL, "http://")
	s := &Server{Registry: m, URL: server.URL, Host: host, t: t, server: server}
	t.Cleanup(s.Stop)
	return s
}

// Stop takes the server down, so that connections are refused.
func (s *Server) Stop() {
	s.server.CloseClientConnections()
	s.server.Close()
}

// Image stores a new random image with two small layers, under a name such as
// "t/app:1". A second call with that name moves the tag.
func (s *Server) Image(ref string) v1.Image {
	s.t.Helper()
	img := s.randomImage("linux/amd64")
	s.check(s.Put(ref, img))
	return img
}

// Index stores a new index with a random image for each platform, such as
// "linux/arm64".
func (s *Server) Index(ref string, platforms ...string) v1.ImageIndex {
	s.t.Helper()
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		p, err := v1.ParsePlatform(platform)
		s.check(err)
		child := mutate.IndexAddendum{Add: s.randomImage(platform), Descriptor: v1.Descriptor{Platform: p}}
		index = mutate.AppendManifests(index, child)
	}
	s.check(s.Put(ref, index))
	return index
}

func (s *Server) randomImage(platform string) v1.Image {
	s.t.Helper()
	p, err := v1.ParsePlatform(platform)
	s.check(err)
	img, err := random.Image(4096, 2)
	s.check(err)
	config, err := img.ConfigFile()
	s.check(err)
	config.OS = p.OS
	config.Architecture = p.Architecture
	config.Variant = p.Variant
	img, err = mutate.ConfigFile(img, config)
	s.check(err)
	return img
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Put stores an image or an index under a name such as "t/app:1". It needs no
// login, meets no fault and is not counted.
func (m *Registry) Put(ref string, content remote.Taggable) error {
	target, err := name.ParseReference("mock.invalid/" + ref)
	if err != nil {
		return err
	}
	return remote.Push(target, content, remote.WithTransport(inProcess{m.inner}))
}

type inProcess struct{ handler http.Handler }

func (p inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	served := req.Clone(req.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	defer served.Body.Close()
	recorder := httptest.NewRecorder()
	p.handler.ServeHTTP(recorder, served)
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}
