package lockfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// spell turns "%a" into a digest of a's, and "%b" into one of b's.
func spell(text string) string {
	return strings.NewReplacer("%a", "sha256:"+strings.Repeat("a", 64), "%b", "sha256:"+strings.Repeat("b", 64)).Replace(text)
}

func ref(name string) imageref.Ref {
	return expect.Must(imageref.Home{}.ParseUntagged(spell(name)))
}

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kreg.lock")
	expect.OK(t, os.WriteFile(path, []byte(spell(text)), 0o644))
	return path
}

func update(t *testing.T, path string, change func(*File)) {
	t.Helper()
	if _, err := Update(t.Context(), path, func(f *File) error { change(f); return nil }); err != nil {
		t.Error(err)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	got, _ := os.ReadFile(path)
	if diff := cmp.Diff(spell(want), string(got)); diff != "" {
		t.Error(diff)
	}
}

func TestWrittenForm(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kreg.lock")
	update(t, path, func(f *File) {
		for _, name := range []string{"quay.io/t/app:1@%b", "quay.io/t/app@%b", "busybox:1.36@%a", "quay.io/t/app:1@%a"} {
			f.Set(ref(name))
		}
		f.SetAlias(Alias{Name: "ghcr.io/t/kcp:v0.30.999", Source: "ghcr.io/t/kcp:1234567", Git: "https://git.test/kcp", Branch: "0.30", Commit: "1234567", Digest: spell("%b")})
	})
	wantContent(t, path, header+`
version: 1
images:
  - docker.io/library/busybox:1.36@%a
  - quay.io/t/app@%b
  - quay.io/t/app:1@%a
aliases:
  - name: ghcr.io/t/kcp:v0.30.999
    source: ghcr.io/t/kcp:1234567
    git: https://git.test/kcp
    branch: "0.30"
    commit: "1234567"
    digest: %b
`)
	f, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := f.Pins("/p").Images[1], (api.Pin{Name: "ghcr.io/t/kcp:v0.30.999", Digest: spell("%b")}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	for name, want := range map[string]string{"busybox:1.36": "%a", "busybox@%a": "%a", "busybox:2": "", "busybox@%b": "", "ghcr.io/t/kcp:v0.30.999": "%b"} {
		if got, _ := f.Lookup(ref(name)); got != spell(want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestEditedFileKeepsItsComments(t *testing.T) {
	text := "\ufeff# Ours.\r\nversion: \"1\"\r\nimages:\r\n# Held back.\r\n- quay.io/t/z:1@%a # See the changelog.\r\n- busybox:1@%a\r\n- busybox:1@%a\r\n"
	path := saved(t, text)
	update(t, path, func(f *File) { f.Set(ref("busybox:1@%a")) })
	wantContent(t, path, text)
	update(t, path, func(f *File) { f.Set(ref("quay.io/t/z:1@%b")) })
	wantContent(t, path, "# Ours.\r\nversion: 1\r\nimages:\r\n  - docker.io/library/busybox:1@%a\r\n  # Held back.\r\n  - quay.io/t/z:1@%b # See the changelog.\r\n")
}

// testdata/v1.lock was written by the first release. Never write it again.
func TestReleasedFileIsWrittenBackUnchanged(t *testing.T) {
	released := string(expect.Must(os.ReadFile("testdata/v1.lock")))
	path := saved(t, released)
	f, err := Read(path)
	expect.OK(t, err)
	expect.Equal(t, "images", f.Images, []imageref.Ref{
		ref("busybox:1.36@%a"), ref("quay.io/t/app@%b"), ref("quay.io/t/app:1@%a"), ref("registry.test:5000/t/db:9@%b"),
	})
	expect.Equal(t, "aliases", f.Aliases, []Alias{
		{Name: "ghcr.io/t/kcp:v0.30.999", Source: "ghcr.io/t/kcp:1234567", Git: "https://git.test/kcp", Branch: "0.30", Commit: "1234567", Digest: spell("%b")},
		{
			Name: "ghcr.io/t/web:next", Source: "ghcr.io/t/web-ci:sha-89abcde", Git: "https://git.test/web", Branch: "main", Commit: "89abcde", Digest: spell("%a"),
			Release: "1.10", CommitTag: "sha-{commit:7}", Alias: "next", Depth: 50,
		},
	})

	// Update leaves a file alone unless a pin changes, so one is added and taken away.
	extra := ref("zz.test/extra:1@%a")
	update(t, path, func(f *File) { f.Set(extra) })
	wantContent(t, path, strings.Replace(released, "aliases:", "  - zz.test/extra:1@%a\naliases:", 1))
	update(t, path, func(f *File) { f.Remove(extra) })
	wantContent(t, path, released)
}

func TestBadFileIsExplainedAndKept(t *testing.T) {
	for text, want := range map[string]string{
		"version: 3\nfuture: x\n":                       "version 3",
		"version: 1\nimage: []\n":                       `kreg.lock:2`,
		"images:\n<<<<<<< HEAD\n- a:1@%a\n=======\n":    "conflict",
		"images:\n- a:1@%a\n- docker.io/library/a:1@%b": "kreg.lock:3: images[1]: docker.io/library/a:1 is pinned twice",
		"images:\n- a:1\n":                              "has no digest",
		"images:\n- a:1@sha256:abc\n":                   "not an image name",
		"aliases:\n- name: a:1\n":                       "aliases[0].digest",
	} {
		path := saved(t, text)
		_, err := Update(t.Context(), path, func(*File) error { return errors.New("was read") })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
		wantContent(t, path, text)
	}
}

func TestParallelUpdatesLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kreg.lock")
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() { update(t, path, func(f *File) { f.Set(ref(fmt.Sprint("app:", i) + "@%a")) }) })
	}
	wg.Wait()
	f, err := Read(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if err != nil || len(f.Images) != 12 || len(entries) != 1 {
		t.Errorf("file %v, folder %v, error %v", f, entries, err)
	}
}
