package layer

import (
	"archive/tar"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func build(t *testing.T, files ...File) (v1.Layer, string) {
	t.Helper()
	l, err := New(files...)
	if err != nil {
		t.Fatal(err)
	}
	digest, err := l.Digest()
	if err != nil {
		t.Fatal(err)
	}
	return l, digest.String()
}

// A change here changes the digest of every image that kreg builds.
func TestDigestIsTheSameEverywhere(t *testing.T) {
	const want = "sha256:0d77890e1c0c74aae57cd1b55e7742614067d9ab4e270e136864178dd054d84e"
	a := File{Path: "/bin/a", Data: []byte(strings.Repeat("program ", 1000)), Executable: true}
	b := File{Path: "etc/b", Data: []byte("text")}
	if _, got := build(t, a, b); got != want {
		t.Errorf("got %s", got)
	}
	if _, got := build(t, b, a); got != want {
		t.Errorf("in the other order, got %s", got)
	}
}

func TestTreeIgnoresTimesAndUmask(t *testing.T) {
	_, want := build(t, File{Path: "data/sub/f", Data: []byte("x")})
	dir := t.TempDir()
	name := filepath.Join(dir, "sub", "f")
	for _, err := range []error{os.Mkdir(filepath.Dir(name), 0o700), os.WriteFile(name, []byte("x"), 0o600), os.Chtimes(name, time.Now(), time.Unix(99, 0))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	files, err := Tree(dir, "/data")
	if err != nil {
		t.Fatal(err)
	}
	if _, got := build(t, files...); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEntries(t *testing.T) {
	l, _ := build(t, File{Path: "/tmp/../tmp/x", Executable: true}, File{Path: "l", Link: "tmp/x"})
	image, err := Image(v1.Platform{OS: "linux", Architecture: "amd64"}, v1.Config{}, l)
	if err != nil {
		t.Fatal(err)
	}
	if err := validate.Image(image); err != nil {
		t.Error(err)
	}
	r, err := l.Uncompressed()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var got []string
	entries := tar.NewReader(r)
	for h, err := entries.Next(); err == nil; h, err = entries.Next() {
		got = append(got, fmt.Sprintf("%s %o %s", h.Name, h.Mode, h.Linkname))
	}
	if want := []string{"l 777 tmp/x", "tmp/ 1777 ", "tmp/x 755 "}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestClashingPaths(t *testing.T) {
	for _, other := range []string{"/a", "a/b"} {
		if _, err := New(File{Path: "a"}, File{Path: other}); err == nil || !strings.Contains(err.Error(), "two files would be at /a") {
			t.Errorf("%s: got %v", other, err)
		}
	}
}
