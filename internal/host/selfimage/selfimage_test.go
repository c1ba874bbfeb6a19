package selfimage

import (
	"archive/tar"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/sirupsen/logrus"
)

// tinyModule stands for kreg's source, which takes minutes to cross-build.
func tinyModule(t *testing.T) toolchain {
	dir := t.TempDir()
	for name, content := range map[string]string{"go.mod": "module tiny\n", "main.go": "package main\nfunc main() {}\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return toolchain{source: dir, cache: t.TempDir(), log: logrus.New()}
}

func paths(t *testing.T, b Binary) (names []string) {
	t.Helper()
	image, err := b.Image(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	archive := mutate.Extract(image)
	defer archive.Close()
	r := tar.NewReader(archive)
	for header, err := r.Next(); err == nil; header, err = r.Next() {
		names = append(names, "/"+header.Name)
	}
	return names
}

func TestOtherSystemsBuildOrFindALinuxBinary(t *testing.T) {
	self, tools := filepath.Join(t.TempDir(), "kreg"), tinyModule(t)
	built, err := findOther(t.Context(), self, runtime.GOARCH, tools)
	if err != nil {
		t.Fatal(err)
	}
	names := paths(t, built)
	if !slices.Contains(names, Entrypoint) || slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, ".so") }) {
		t.Errorf("the image of a static binary holds %v", names)
	}

	// With no way to build, only a binary beside kreg will do.
	t.Setenv("PATH", "")
	beside := self + "-linux-" + runtime.GOARCH
	if _, err := findOther(t.Context(), self, runtime.GOARCH, tools); err == nil || !strings.Contains(err.Error(), beside) {
		t.Errorf("without Go: %v", err)
	}
	if err := os.Rename(built.Path, beside); err != nil {
		t.Fatal(err)
	}
	if found, err := findOther(t.Context(), self, runtime.GOARCH, tools); err != nil || found.Path != beside || found.ID != built.ID {
		t.Errorf("got %+v, %v", found, err)
	}

	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	if _, err := Open(beside, other); other != "" && (err == nil || !strings.Contains(err.Error(), "linux/"+other)) {
		t.Errorf("for another architecture: %v", err)
	}
	if _, err := Open(filepath.Join(tools.source, "go.mod"), runtime.GOARCH); err == nil {
		t.Error("a text file passed for a program")
	}
}
