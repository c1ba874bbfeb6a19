package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// tree is the files of an archive. Content that starts with "-> " is a link.
type tree map[string]string

func (tr tree) blob(mediaType types.MediaType, content string) v1.Descriptor {
	d := image.BlobOf(mediaType, []byte(content)).Descriptor
	tr[blobPath(d)] = content
	return d
}

func blobPath(d v1.Descriptor) string { return "blobs/sha256/" + d.Digest.Hex }

func (tr tree) image(layers ...v1.Descriptor) v1.Descriptor {
	return tr.blob(types.OCIManifestSchema1, toJSON(v1.Manifest{SchemaVersion: 2, Config: tr.blob(types.OCIConfigJSON, config()), Layers: layers}))
}

func (tr tree) plainLayers() (lower, upper v1.Descriptor) {
	return tr.blob(types.OCIUncompressedLayer, "lower"), tr.blob(types.OCIUncompressedLayer, "upper")
}

func (tr tree) gzipImage() v1.Descriptor {
	return tr.image(tr.blob(types.OCILayer, gzipped("lower")), tr.blob(types.OCILayer, gzipped("upper")))
}

// saved adds the manifest.json of Docker 25 and later.
func (tr tree) saved(tags ...string) {
	entry := savedImage{Config: blobPath(tr.blob("", config())), RepoTags: tags}
	for _, content := range []string{"lower", "upper"} {
		entry.Layers = append(entry.Layers, blobPath(image.BlobOf("", []byte(content)).Descriptor))
	}
	tr["manifest.json"] = toJSON([]savedImage{entry})
}

func (tr tree) tar() []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(tr)) {
		if target, ok := strings.CutPrefix(tr[name], "-> "); ok {
			expect.Must(0, w.WriteHeader(&tar.Header{Name: "./" + name, Typeflag: tar.TypeSymlink, Linkname: target}))
			continue
		}
		expect.Must(0, w.WriteHeader(&tar.Header{Name: "./" + name, Size: int64(len(tr[name]))}))
		expect.Must(io.WriteString(w, tr[name]))
	}
	expect.Must(0, w.Close())
	return out.Bytes()
}

func toJSON[T any](v T) string { return string(expect.Must(json.Marshal(v))) }

func config() string {
	return toJSON(v1.ConfigFile{RootFS: v1.RootFS{DiffIDs: []v1.Hash{image.BlobOf("", []byte("lower")).Digest, image.BlobOf("", []byte("upper")).Digest}}})
}

func index(entries ...v1.Descriptor) string {
	return toJSON(v1.IndexManifest{SchemaVersion: 2, Manifests: entries})
}

func annotated(d v1.Descriptor, key, value string) v1.Descriptor {
	d.Annotations = map[string]string{key: value}
	return d
}

func on(architecture string, d v1.Descriptor) v1.Descriptor {
	d.Platform = &v1.Platform{OS: "linux", Architecture: architecture}
	return d
}

func compressed(data []byte, wrap func(io.Writer) io.WriteCloser) []byte {
	var out bytes.Buffer
	w := wrap(&out)
	expect.Must(w.Write(data))
	expect.Must(0, w.Close())
	return out.Bytes()
}

func gzipped(text string) string {
	return string(compressed([]byte(text), func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }))
}

func oldDocker() tree {
	return tree{
		"c.json": config(), "1/layer.tar": "-> ../3/layer.tar", "2/layer.tar": "upper", "3/layer.tar": "lower",
		"manifest.json": toJSON([]savedImage{{"c.json", []string{"app:1"}, []string{"1/layer.tar", "2/layer.tar"}}}),
	}
}

func TestLayouts(t *testing.T) {
	// Each layout returns the descriptor whose digest must be kept, if there is one.
	for name, tc := range map[string]struct {
		make  func(tree) v1.Descriptor
		names []string
	}{
		"Docker before 25": {func(tr tree) (none v1.Descriptor) { maps.Copy(tr, oldDocker()); return }, []string{"app:1"}},
		"podman docker-archive, and crane's gzip layers": {func(tr tree) (none v1.Descriptor) {
			maps.Copy(tr, tree{"c.json": config(), "a.tar": "lower", "b.tar.gz": gzipped("upper"), "1/layer.tar": "-> ../a.tar"})
			tr["manifest.json"] = toJSON([]savedImage{{"c.json", []string{"localhost/app:1", "docker.io/library/app:2"}, []string{"a.tar", "b.tar.gz"}}})
			return
		}, []string{"localhost/app:1", "app:2"}},
		"Docker 25": {func(tr tree) v1.Descriptor {
			d := tr.image(tr.plainLayers())
			tr["index.json"] = index(annotated(d, containerdName, "docker.io/library/app:1"))
			tr.saved("app:1")
			return d
		}, []string{"app:1"}},
		"Docker 25.0.0, layers misordered": {func(tr tree) (none v1.Descriptor) {
			lower, upper := tr.plainLayers()
			tr["index.json"] = index(tr.image(upper, lower))
			tr.saved("app:1")
			return
		}, []string{"app:1"}},
		"Docker 25, saved by digest": {func(tr tree) (none v1.Descriptor) {
			tr.plainLayers()
			tr["index.json"] = index()
			tr.saved()
			return
		}, nil},
		"containerd store, other platforms absent": {func(tr tree) v1.Descriptor {
			noManifest, noLayer := tree{}.blob(types.OCIManifestSchema1, "{}"), tr.image(tree{}.blob(types.OCILayer, "absent"))
			d := tr.blob(types.OCIImageIndex, index(on("s390x", noManifest), on("arm64", noLayer), on("amd64", tr.gzipImage())))
			tr["index.json"] = index(annotated(d, containerdName, "quay.io/t/app:1"), annotated(noManifest, containerdSubject, d.Digest.String()))
			tr.saved("quay.io/t/app:1")
			return d
		}, []string{"quay.io/t/app:1"}},
		"podman oci-archive": {func(tr tree) v1.Descriptor {
			tr["index.json"] = index(annotated(tr.gzipImage(), ociName, "localhost/app:1"))
			return tr.gzipImage()
		}, []string{"localhost/app:1"}},
		"skopeo, only a tag": {func(tr tree) v1.Descriptor {
			tr["index.json"] = index(annotated(tr.gzipImage(), ociName, "v1"))
			return tr.gzipImage()
		}, nil},
		"index.json is the image": {func(tr tree) v1.Descriptor {
			tr["index.json"] = index(on("amd64", tr.gzipImage()), on("arm64", tr.image(tr.plainLayers())))
			return tree{}.blob("", tr["index.json"])
		}, nil},
		"docker-dir": {func(tr tree) v1.Descriptor {
			nested := tree{}
			d := nested.gzipImage()
			for name, content := range nested {
				tr[filepath.Base(name)] = content
			}
			tr["manifest.json"] = nested[blobPath(d)]
			return d
		}, nil},
	} {
		tr := tree{}
		kept := tc.make(tr)
		dir := t.TempDir()
		for name, content := range tr {
			name = filepath.Join(dir, "layout", name)
			expect.Must(0, os.MkdirAll(filepath.Dir(name), 0o755))
			if target, ok := strings.CutPrefix(content, "-> "); ok {
				expect.Must(0, os.Symlink(target, name))
			} else {
				expect.Must(0, os.WriteFile(name, []byte(content), 0o644))
			}
		}
		for form, data := range map[string][]byte{
			"layout": nil,
			"plain":  tr.tar(),
			"gzip":   []byte(gzipped(string(tr.tar()))),
			"zstd":   compressed(tr.tar(), func(w io.Writer) io.WriteCloser { return expect.Must(zstd.NewWriter(w)) }),
			"xz":     compressed(tr.tar(), func(w io.Writer) io.WriteCloser { return expect.Must(xz.NewWriter(w)) }),
		} {
			t.Run(name+"/"+form, func(t *testing.T) {
				if data != nil {
					expect.Must(0, os.WriteFile(filepath.Join(dir, form), data, 0o644))
				}
				a := expect.Must(Open(t.Context(), filepath.Join(dir, form)))
				defer a.Close()
				images, err := a.Images()
				if err != nil || len(images) != 1 {
					t.Fatalf("got %d images, %v", len(images), err)
				}
				img := images[0]
				if !slices.Equal(img.Names, tc.names) || img.Made != (kept.Size == 0) || !img.Made && img.Digest != kept.Digest {
					t.Errorf("got names %q, digest %s, made %t", img.Names, img.Digest, img.Made)
				}
				var content []byte
				for _, layer := range slices.Collect(img.Images())[0].Layers {
					content = append(content, expect.Must(io.ReadAll(expect.Must(Decompress(bytes.NewReader(expect.Must(layer.Bytes(t.Context())))))))...)
				}
				if string(content) != "lowerupper" {
					t.Errorf("the layers hold %q", content)
				}
			})
		}
	}
}

func TestBadArchives(t *testing.T) {
	with := func(name, content string) []byte {
		tr := oldDocker()
		tr[name] = content
		return tr.tar()
	}
	whole, noLayers := oldDocker().tar(), tree{}
	noLayers["index.json"] = index(noLayers.image(tree{}.plainLayers()))
	// The containerd store lists an image whose layers it has only unpacked.
	unpacked, nullList := maps.Clone(noLayers), maps.Clone(noLayers)
	unpacked.saved("app:1")
	nullList["manifest.json"] = "null"
	for name, tc := range map[string]struct {
		data []byte
		want string
	}{
		"empty":               {nil, "not an image archive"},
		"text":                {bytes.Repeat([]byte("text\n"), 1000), "not an image archive"},
		"docker export":       {tree{"bin/sh": "x"}.tar(), "not an image archive"},
		"cut":                 {whole[:len(whole)-1500], "truncated or corrupt"},
		"cut gzip":            {[]byte(gzipped(string(whole)))[:200], "truncated or corrupt"},
		"link out":            {with("1/layer.tar", "-> ../../elsewhere"), "layer 1/layer.tar"},
		"link loop":           {with("3/layer.tar", "-> ../1/layer.tar"), "layer 1/layer.tar"},
		"wrong layer":         {with("2/layer.tar", gzipped("other")), "the image wants"},
		"no images":           {with("manifest.json", "[]"), "lists no image"},
		"missing layers":      {noLayers.tar(), "was not found"},
		"saved in part":       {unpacked.tar(), "saving it again will not help"},
		"saved with no image": {nullList.tar(), "saving it again will not help"},
	} {
		t.Run(name, func(t *testing.T) {
			a, err := Read(t.Context(), bytes.NewReader(tc.data))
			if err == nil {
				_, err = a.Images()
				err = errors.Join(err, a.Close())
			}
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %s", err, tc.want)
			}
		})
	}
}
