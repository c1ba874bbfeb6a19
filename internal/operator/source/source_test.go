package source

import (
	"archive/tar"
	"bytes"
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/registry"
)

const widgets = "../../../operator/bundle/testdata/widgets"

func bundleImage(t *testing.T, pkg string) v1.Image {
	t.Helper()
	b, err := bundle.FromFS(os.DirFS(widgets))
	expect.OK(t, err)
	b.Package = pkg
	image, err := b.Image()
	expect.OK(t, err)
	return image
}

func wantPackage(t *testing.T, o Opener, name, want string) {
	t.Helper()
	if b, err := o.Bundle(t.Context(), name); err != nil {
		t.Errorf("%s: %v", name, err)
	} else if b.Package != want {
		t.Errorf("%s: got the package %s, want %s", name, b.Package, want)
	}
}

func wantError(t *testing.T, o Opener, name, want string) {
	t.Helper()
	_, err := o.Bundle(t.Context(), name)
	expect.Error(t, err, want)
}

// The opener has no Registry, so any attempt to reach a registry panics.
func TestFilesNeedNoRegistry(t *testing.T) {
	dir, image := t.TempDir(), bundleImage(t, "widgets")
	var plain bytes.Buffer
	w := tar.NewWriter(&plain)
	expect.OK(t, w.AddFS(os.DirFS(widgets)))
	expect.OK(t, w.Close())
	expect.OK(t, os.CopyFS(filepath.Join(dir, "example.com"), os.DirFS(widgets)))
	expect.OK(t, os.WriteFile(filepath.Join(dir, "plain.tar"), plain.Bytes(), 0o644))
	expect.OK(t, os.WriteFile(filepath.Join(dir, "packed"), zstd.EncodeTo(nil, plain.Bytes()), 0o644))
	expect.OK(t, os.WriteFile(filepath.Join(dir, "csv.yaml"), []byte("kind: ClusterServiceVersion"), 0o644))
	expect.OK(t, tarball.WriteToFile(filepath.Join(dir, "saved.tar"), name.MustParseReference("example.com/b:1"), image))
	_, err := layout.Write(filepath.Join(dir, "oci"), mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image}))
	expect.OK(t, err)

	o := Opener{Dir: dir, Stdin: &plain}
	for _, source := range []string{"example.com", "plain.tar", "packed", "saved.tar", "oci", "-"} {
		wantPackage(t, o, source, "widgets")
	}
	for _, typo := range []string{"bundel", "config/bundle", "./a:b", "gone.tar"} {
		wantError(t, o, typo, "no such file or directory")
	}
	wantError(t, o, "csv.yaml", "neither a directory nor a tar")
}

// world is a kreg, and a registry that is both example.com and a port of this machine.
type world struct {
	Opener
	images   *resolver.Resolver
	kreg     *client.Client
	stopKreg func()
	mock     *mockregistry.Registry
	local    string
}

func newWorld(t *testing.T, offline bool) world {
	w := world{mock: mockregistry.New(mockregistry.Options{})}
	mock := httptest.NewServer(w.mock)
	t.Cleanup(mock.Close)
	w.local = mock.Listener.Addr().String()
	expect.OK(t, w.mock.Put("b:1", bundleImage(t, "upstream")))

	handler, err := registry.New(registry.Options{Dir: t.TempDir(), Offline: offline, Upstreams: map[string]string{"example.com": mock.URL}})
	expect.OK(t, err)
	t.Cleanup(func() { handler.Close() })
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	w.stopKreg = server.Close
	w.kreg, err = client.New(server.Listener.Addr().String())
	expect.OK(t, err)

	w.images = &resolver.Resolver{
		Kreg:      w.kreg,
		Settings:  expect.Must(w.kreg.Settings(t.Context())),
		Upstreams: expect.Must(upstream.New(upstream.Options{AllowPrivate: true, Upstreams: map[string]upstream.Upstream{"example.com": {URL: mock.URL}}})),
	}
	w.Registry = w
	return w
}

func (w world) Home() (imageref.Home, error) { return w.kreg.Home(), nil }

func (w world) Resolver(context.Context, imageref.Ref) (*resolver.Resolver, error) {
	return w.images, nil
}

func (w world) push(t *testing.T, name, pkg string) {
	t.Helper()
	ref, err := w.kreg.Home().Parse(name)
	expect.OK(t, err)
	expect.OK(t, remote.Write(w.kreg.Reference(ref), bundleImage(t, pkg), w.kreg.Options(t.Context(), client.AsPushed)...))
}

func TestNamesMeanWhatTheyMeanToAPod(t *testing.T) {
	w := newWorld(t, false)
	own := w.kreg.Home().Host() + "/b:1"
	wantError(t, w.Opener, own, "kreg images")
	w.push(t, own, "own")
	wantPackage(t, w.Opener, own, "own")
	wantPackage(t, w.Opener, w.local+"/b:1", "upstream")
	wantPackage(t, w.Opener, "example.com/b:1", "upstream")
	w.push(t, "example.com/b:1", "stand-in")
	wantPackage(t, w.Opener, "example.com/b:1", "stand-in")
}

func TestARegistryOnThisMachineIsAskedBeforeKreg(t *testing.T) {
	w := newWorld(t, true)
	w.push(t, w.local+"/b:1", "stand-in")
	w.push(t, w.local+"/b:2", "only in kreg")
	wantPackage(t, w.Opener, w.local+"/b:1", "upstream")
	wantPackage(t, w.Opener, w.local+"/b:2", "only in kreg")
	wantError(t, w.Opener, w.local+"/b:3", "check the name and the tag")
}

func TestOfflineKregIsNotBypassed(t *testing.T) {
	w := newWorld(t, true)
	wantError(t, w.Opener, "example.com/b:1", "offline")
	if n := len(w.mock.Requests()); n > 0 {
		t.Errorf("the upstream got %d requests", n)
	}
}

func TestImagesWithoutKreg(t *testing.T) {
	w := newWorld(t, false)
	w.stopKreg()
	w.images.Kreg = nil
	wantPackage(t, w.Opener, w.local+"/b:1", "upstream")

	arm := mutate.IndexAddendum{Add: bundleImage(t, "moved"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}}
	expect.OK(t, w.mock.Put("b:1", mutate.AppendManifests(empty.Index, arm)))
	wantPackage(t, w.Opener, "example.com/b:1", "moved")

	pinned, err := bundleImage(t, "upstream").Digest()
	expect.OK(t, err)
	w.images.Lock = &lockfile.File{Images: []imageref.Ref{{Repository: "example.com/b", Tag: "1", Digest: pinned.String()}}}
	wantPackage(t, w.Opener, "example.com/b:1", "upstream")
}
