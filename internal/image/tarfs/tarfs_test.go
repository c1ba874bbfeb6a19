package tarfs

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/internal/image/layer"
)

// archive gives each regular file its own name as content.
func archive(t *testing.T, headers ...tar.Header) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		if h.Typeflag == 0 {
			h.Size = int64(len(h.Name))
		}
		if err := w.WriteHeader(&h); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write([]byte(h.Name[:h.Size])); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func wantFiles(t *testing.T, fsys fs.FS, err error, want map[string]string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	err = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(fsys, name)
		got[name] = string(data)
		return err
	})
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestRead(t *testing.T) {
	files, err := Read(bytes.NewReader(archive(t,
		tar.Header{Name: "./a/1"}, tar.Header{Name: "/a/2"}, tar.Header{Name: "../a/3"}, tar.Header{Name: "ab/4"},
		tar.Header{Name: "a/soft", Typeflag: tar.TypeSymlink, Linkname: "hard"},
		tar.Header{Name: "a/hard", Typeflag: tar.TypeLink, Linkname: "./a/1"},
		tar.Header{Name: "a/loop", Typeflag: tar.TypeSymlink, Linkname: "loop"},
	)), 1<<20, "/a")
	wantFiles(t, files, err, map[string]string{"a/1": "./a/1", "a/2": "/a/2", "a/3": "../a/3", "a/soft": "./a/1", "a/hard": "./a/1"})
}

func TestRefusals(t *testing.T) {
	two := archive(t, tar.Header{Name: "first"}, tar.Header{Name: "second"})
	if _, err := Read(bytes.NewReader(two), 1000); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("past the limit: %v", err)
	}
	if _, err := Read(bytes.NewReader(two[:1100]), 1<<20); err == nil || !strings.Contains(err.Error(), "not a complete tar") {
		t.Errorf("cut short: %v", err)
	}
}

func TestFromImage(t *testing.T) {
	image := func(layers ...[]byte) v1.Image {
		var all []v1.Layer
		for _, data := range layers {
			all = append(all, static.NewLayer(data, types.OCIUncompressedLayer))
		}
		image, err := layer.Image(v1.Platform{}, v1.Config{}, all...)
		if err != nil {
			t.Fatal(err)
		}
		return image
	}
	lower := archive(t, tar.Header{Name: "a/kept"}, tar.Header{Name: "a/deleted"})
	upper := archive(t, tar.Header{Name: "a/.wh.deleted"}, tar.Header{Name: "a/new"})
	files, err := FromImage(image(lower, upper), 1<<20)
	wantFiles(t, files, err, map[string]string{"a/kept": "a/kept", "a/new": "a/new"})

	if _, err := FromImage(image(lower[:1100], upper), 1<<20); err == nil {
		t.Error("a layer that is cut short went unnoticed")
	}
}
