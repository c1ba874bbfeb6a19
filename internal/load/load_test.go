package load

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/image"
	dockerclient "github.com/docker/docker/client"
	ggcrname "github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/sirupsen/logrus"
	"github.com/vbatts/tar-split/tar/asm"
	"github.com/vbatts/tar-split/tar/storage"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/expect"
	"github.com/kreg-dev/kreg/internal/layer"
	"github.com/kreg-dev/kreg/internal/testkreg"
)

// imageOf returns an image with a layer for each of contents, in the file /f.
func imageOf(contents ...string) v1.Image {
	var layers []v1.Layer
	for _, content := range contents {
		layers = append(layers, expect.Must(layer.New(layer.File{Path: "f", Data: []byte(content)})))
	}
	return expect.Must(layer.Image(v1.Platform{OS: "linux", Architecture: "amd64"}, v1.Config{}, layers...))
}

// classicLayer is saved uncompressed, as Docker's classic store does.
type classicLayer struct{ v1.Layer }

func (l classicLayer) Compressed() (io.ReadCloser, error) { return l.Uncompressed() }
func (l classicLayer) Size() (int64, error) {
	return io.Copy(io.Discard, expect.Must(l.Uncompressed()))
}

type classicImage struct{ v1.Image }

func (i classicImage) Layers() (layers []v1.Layer, _ error) {
	for _, l := range expect.Must(i.Image.Layers()) {
		layers = append(layers, classicLayer{l})
	}
	return layers, nil
}

// saved is what docker save writes. With no tag, the image was saved by digest.
func saved(img v1.Image, tag string) *bytes.Buffer {
	var ref ggcrname.Reference = expect.Must(ggcrname.NewDigest("app@" + expect.Must(img.Digest()).String()))
	if tag != "" {
		ref = expect.Must(ggcrname.NewTag(tag))
	}
	var out bytes.Buffer
	expect.Must(0, tarball.Write(ref, classicImage{img}, &out))
	return &out
}

type fakeEngine struct {
	image v1.Image
	info  image.InspectResponse
	saves int
}

func (e *fakeEngine) ImageInspect(context.Context, string, ...dockerclient.ImageInspectOption) (image.InspectResponse, error) {
	e.info.ID = expect.Must(e.image.ConfigName()).String()
	return e.info, nil
}

func (e *fakeEngine) ImageSave(context.Context, []string, ...dockerclient.ImageSaveOption) (io.ReadCloser, error) {
	e.saves++
	return io.NopCloser(saved(e.image, "")), nil
}

type fixture struct {
	*Loader
	kreg   *testkreg.Kreg
	engine *fakeEngine
	log    *bytes.Buffer
}

func setUp(t *testing.T) fixture {
	f := fixture{kreg: testkreg.Start(t, nil), engine: &fakeEngine{}, log: &bytes.Buffer{}}
	f.Loader = &Loader{Client: f.kreg.Client, Log: logrus.New(), Engine: func(context.Context) (Engine, error) { return f.engine, nil }}
	f.Log.SetOutput(f.log)
	return f
}

// load returns the digest of a source's one image, having read all of it back.
func (f fixture) load(t *testing.T, source string, tags ...string) string {
	t.Helper()
	results, err := f.Load(t.Context(), source, tags)
	if err != nil || len(results) != 1 {
		t.Fatalf("got %v, %v", results, err)
	}
	for _, ref := range results[0].Moved {
		m := expect.Must(artifact.Read(t.Context(), artifact.Stored(f.Client, ref.Repository), ref.Tag))
		if m.Digest.String() != results[0].Digest {
			t.Errorf("%s is %s, not %s", ref, m.Digest, results[0].Digest)
		}
		for image := range m.Images() {
			for _, layer := range image.Layers {
				expect.Must(layer.Bytes(t.Context()))
			}
		}
	}
	return results[0].Digest
}

func TestSharedBaseIsSentOnce(t *testing.T) {
	f, base := setUp(t), strings.Repeat("b", 1<<20)
	round := func(firstTop string) {
		for i, top := range []string{firstTop, "1", "2", "3", "4"} {
			f.Stdin = saved(imageOf(base, top), fmt.Sprintf("quay.io/t/app%d:1", i))
			f.load(t, "-")
		}
	}
	round("0")
	if n, size := f.kreg.Uploads.Swap(0), f.kreg.Uploaded.Swap(0); n != 11 || size/int64(len(base)) != 1 {
		t.Errorf("the first round sent %d blobs of %d bytes; want the base, five layers and five configs", n, size)
	}
	round("changed")
	if n, size := f.kreg.Uploads.Load(), f.kreg.Uploaded.Load(); n != 2 || size >= int64(len(base)) {
		t.Errorf("the second round sent %d blobs of %d bytes; want one layer and one config", n, size)
	}
}

func TestArchiveSavedByDigestNeedsATag(t *testing.T) {
	f := setUp(t)
	f.Stdin = saved(imageOf("x"), "")
	if _, err := f.Load(t.Context(), "-", nil); err == nil || !strings.Contains(err.Error(), "--tag") {
		t.Errorf("got %v", err)
	}
	f.Stdin = saved(imageOf("x"), "")
	f.load(t, "-", "app:1")
	if !strings.Contains(f.log.String(), "its digest differs") {
		t.Errorf("the new digest is not mentioned in: %s", f.log)
	}
}

func TestCorruptLayerMovesNoTag(t *testing.T) {
	f := setUp(t)
	f.Stdin = saved(imageOf("old"), "app:1")
	want := f.load(t, "-")
	f.Stdin = bytes.NewReader(bytes.Replace(saved(imageOf("new content"), "app:1").Bytes(), []byte("new content"), []byte("bad content"), 1))
	if _, err := f.Load(t.Context(), "-", nil); err == nil || !strings.Contains(err.Error(), "is corrupt") {
		t.Errorf("got %v", err)
	}
	if m := expect.Must(artifact.Peek(t.Context(), artifact.Stored(f.Client, "docker.io/library/app"), "1")); m.Digest.String() != want {
		t.Error("the tag moved")
	}
}

func TestIndexWithAbsentPlatformsKeepsItsDigest(t *testing.T) {
	f, index := setUp(t), expect.Must(random.Index(100, 1, 3))
	dir := expect.Must(layout.Write(t.TempDir(), empty.Index))
	expect.Must(0, dir.AppendIndex(index))
	expect.Must(0, dir.RemoveBlob(expect.Must(index.IndexManifest()).Manifests[1].Digest))
	if got := f.load(t, string(dir), "quay.io/t/app:1"); got != expect.Must(index.Digest()).String() {
		t.Errorf("got %s", got)
	}
}

func TestEngineImageThatWasPushed(t *testing.T) {
	f, pushed := setUp(t), imageOf("base", "top")
	digest := expect.Must(pushed.Digest()).String()
	f.engine.image, f.engine.info.RepoDigests = pushed, []string{"quay.io/t/app@" + digest}
	if got := f.load(t, "quay.io/t/app:1"); !strings.Contains(f.log.String(), "changes from "+digest+" to "+got) {
		t.Errorf("the change of digest is not stated in: %s", f.log)
	}

	expect.Must(0, remote.Write(f.Client.Repository("quay.io/t/app").Tag("2"), pushed, f.Client.Options(t.Context(), client.AsPushed)...))
	if got := f.load(t, "quay.io/t/app:2"); got != digest || f.engine.saves != 1 {
		t.Errorf("got %s after %d saves; want kreg's copy", got, f.engine.saves)
	}

	f.kreg.Uploads.Store(0)
	f.engine.image, f.engine.info.RepoDigests = imageOf("base", "rebuilt"), nil
	f.load(t, "quay.io/t/app:2")
	m := expect.Must(artifact.Read(t.Context(), artifact.Stored(f.Client, "quay.io/t/app"), "2"))
	if n := f.kreg.Uploads.Load(); n != 2 || m.Layers[0].MediaType != types.OCILayer {
		t.Errorf("%d blobs were sent, and the base is %s; want the pushed base reused", n, m.Layers[0].MediaType)
	}
}

func TestFileNamedLikeTheImage(t *testing.T) {
	f := setUp(t)
	f.engine.image = imageOf("x")
	t.Chdir(t.TempDir())
	expect.Must(0, os.WriteFile("manager", []byte("a program"), 0o755))
	f.load(t, "manager")
}

// writeOverlay lays the engine's image out as Docker's overlay2 store does.
func (e *fakeEngine) writeOverlay(root string, contents ...string) {
	write := func(data []byte, elements ...string) {
		name := filepath.Join(root, filepath.Join(elements...))
		expect.Must(0, os.MkdirAll(filepath.Dir(name), 0o755))
		expect.Must(0, os.WriteFile(name, data, 0o644))
	}
	write(expect.Must(e.image.RawConfigFile()), "image/overlay2/imagedb/content/sha256", expect.Must(e.image.ConfigName()).Hex)
	var chain string
	for i, l := range expect.Must(e.image.Layers()) {
		if diffID := expect.Must(l.DiffID()); i == 0 {
			chain = diffID.Hex
		} else {
			chain = fmt.Sprintf("%x", sha256.Sum256([]byte("sha256:"+chain+" "+diffID.String())))
		}
		var headers bytes.Buffer
		zw := gzip.NewWriter(&headers)
		split, done, err := asm.NewInputTarStreamWithDone(expect.Must(l.Uncompressed()), storage.NewJSONPacker(zw), nil)
		expect.Must(io.Copy(io.Discard, expect.Must(split, err)))
		expect.Must(0, <-done)
		expect.Must(0, zw.Close())
		write(headers.Bytes(), "image/overlay2/layerdb/sha256", chain, "tar-split.json.gz")
		write(fmt.Append(nil, i), "image/overlay2/layerdb/sha256", chain, "cache-id")
		write([]byte(contents[i]), "overlay2", fmt.Sprint(i), "diff/f")
	}
	e.info.GraphDriver.Name, e.info.GraphDriver.Data = "overlay2", map[string]string{"UpperDir": filepath.Join(root, "overlay2/1/diff")}
}

func TestEngineFilesGiveTheSameImageAsSaving(t *testing.T) {
	digests := map[string]bool{}
	for _, tc := range []struct {
		name, topOnDisk string
		alwaysSave      bool
		saves           int
	}{{"files", "top", false, 0}, {"altered files", "bad", false, 1}, {"always save", "top", true, 1}} {
		f := setUp(t)
		f.AlwaysSave, f.engine.image = tc.alwaysSave, imageOf("base", "top")
		f.engine.writeOverlay(t.TempDir(), "base", tc.topOnDisk)
		digests[f.load(t, "app:1")] = true
		if f.engine.saves != tc.saves {
			t.Errorf("%s: the image was saved %d times", tc.name, f.engine.saves)
		}
	}
	if len(digests) != 1 {
		t.Errorf("got %v", digests)
	}
}
