package server_test

import (
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// peer is any registry on loopback, used as a client would use it.
type peer struct {
	*client.Client
	t *testing.T
}

// kreg is a server in this process.
type kreg struct {
	peer
	opts server.Options
	stop func()
}

func start(t *testing.T, opts server.Options) *kreg {
	t.Helper()
	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	if opts.Cache.CheckTimeout == 0 {
		opts.Cache.CheckTimeout = time.Minute // so that a loaded machine changes no answer
	}
	if opts.Cache.HeadStart == 0 {
		opts.Cache.HeadStart = time.Hour
	}
	s := expect.Must(server.New(opts))
	listener := httptest.NewServer(s)
	k := &kreg{peer: dial(t, listener.Listener.Addr().String()), opts: opts, stop: func() {
		listener.CloseClientConnections()
		listener.Close()
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}}
	t.Cleanup(k.stop)
	return k
}

func dial(t *testing.T, address string) peer { return peer{expect.Must(client.New(address)), t} }

// startCache returns a kreg whose quay.io is a mock.
func startCache(t *testing.T, opts cache.Options) (*kreg, *mockregistry.Server) {
	t.Helper()
	mock := mockregistry.Start(t, mockregistry.Options{})
	return start(t, server.Options{Overlay: mapped("quay.io", mock.URL), Cache: opts}), mock
}

// alwaysCheck makes every pull of a cached tag ask the upstream.
func alwaysCheck() cache.Options { return cache.Options{Freshness: time.Nanosecond} }

func mapped(hostsAndURLs ...string) api.Settings {
	settings := api.Settings{Upstreams: map[string]api.Upstream{}}
	for i := 0; i < len(hostsAndURLs); i += 2 {
		settings.Upstreams[hostsAndURLs[i]] = api.Upstream{URL: hostsAndURLs[i+1]}
	}
	return settings
}

func (k *kreg) restart() *kreg {
	k.stop()
	return start(k.t, k.opts)
}

func (k *kreg) goOffline() {
	settings := expect.Must(k.Settings(k.t.Context()))
	settings.Offline = true
	check(k.SetSettings(k.t.Context(), settings))
}

func (k *kreg) pin(project string, namesAndDigests ...string) {
	pins := api.Pins{Project: project}
	for i := 0; i < len(namesAndDigests); i += 2 {
		pins.Images = append(pins.Images, api.Pin{Name: namesAndDigests[i], Digest: namesAndDigests[i+1]})
	}
	check(k.SetPins(k.t.Context(), pins))
}

func (k *kreg) prune(prune api.Prune) api.Pruned { return expect.Must(k.Prune(k.t.Context(), prune)) }

func (k *kreg) rm(names ...string) []api.Removed {
	return expect.Must(k.Remove(k.t.Context(), api.Removal{Names: names}))
}

// listing returns "NAME ORIGIN" for each image.
func (k *kreg) listing() (rows []string) {
	for _, image := range expect.Must(k.Images(k.t.Context())) {
		rows = append(rows, image.Name+" "+string(image.Origin))
	}
	return rows
}

func ref(name string) imageref.Ref {
	parsed := expect.Must(store.ParseName(name))
	return imageref.Ref{Repository: parsed.Repo, Tag: parsed.Tag, Digest: string(parsed.Digest)}
}

func (p peer) tryPush(name string, content remote.Taggable, modes ...client.Mode) error {
	if len(modes) == 0 {
		modes = []client.Mode{client.AsPushed}
	}
	options := append(p.Options(p.t.Context(), modes...), remote.WithRetryBackoff(remote.Backoff{Steps: 1}))
	return remote.Push(p.Reference(ref(name)), content, options...)
}

func (p peer) push(name string, content remote.Taggable, modes ...client.Mode) {
	p.t.Helper()
	if err := p.tryPush(name, content, modes...); err != nil {
		p.t.Fatalf("push %s: %v", name, err)
	}
}

// tryPull reads a whole image, for linux/amd64 if the name is an index, and returns the name's digest.
func (p peer) tryPull(name string) (string, error) {
	options := append(p.Options(p.t.Context(), client.Recorded), remote.WithRetryBackoff(remote.Backoff{Steps: 1}))
	found, err := remote.Get(p.Reference(ref(name)), options...)
	if err != nil {
		return "", err
	}
	image, err := found.Image()
	if err != nil {
		return "", err
	}
	return found.Digest.String(), validate.Image(image)
}

type digester interface{ Digest() (v1.Hash, error) }

func digestOf(content digester) string { return expect.Must(content.Digest()).String() }

func (p peer) wantPull(name string, want digester) {
	p.t.Helper()
	if got, err := p.tryPull(name); err != nil || got != digestOf(want) {
		p.t.Fatalf("pull %s = %s, %v; want %s", name, got, err, digestOf(want))
	}
}

type response struct {
	status int
	header http.Header
	body   string
}

func (p peer) request(method, path string, body io.Reader, headers ...string) *http.Request {
	req := expect.Must(http.NewRequestWithContext(p.t.Context(), method, "http://"+p.Address()+path, body))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	return req
}

func (p peer) open(req *http.Request) *http.Response {
	return expect.Must(p.Transport(client.Recorded).RoundTrip(req))
}

// want sends a request and checks its status.
func (p peer) want(status int, method, path, body string, headers ...string) response {
	p.t.Helper()
	resp := p.open(p.request(method, path, strings.NewReader(body), headers...))
	defer resp.Body.Close()
	got := response{resp.StatusCode, resp.Header, string(expect.Must(io.ReadAll(resp.Body)))}
	if got.status != status {
		p.t.Fatalf("%s %.100s = %d %.300s; want %d", method, path, got.status, got.body, status)
	}
	return got
}

func (p peer) upload(repo, content string) string {
	p.t.Helper()
	d := digest.FromString(content).String()
	p.want(201, "POST", "/v2/"+repo+"/blobs/uploads/?digest="+d, content)
	return d
}

func newImage() v1.Image { return expect.Must(random.Image(512, 2)) }

func firstLayer(image v1.Image) (d string, content []byte) {
	layer := expect.Must(image.Layers())[0]
	var buf bytes.Buffer
	expect.Must(buf.ReadFrom(expect.Must(layer.Compressed())))
	return digestOf(layer), buf.Bytes()
}

// filesIn returns the regular files below dir, which may be missing or changing.
func filesIn(dir ...string) (paths []string) {
	_ = filepath.WalkDir(filepath.Join(dir...), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
