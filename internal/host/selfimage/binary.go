// Package selfimage makes an image out of kreg's own Linux binary, so that
// running kreg in a container or a pod pulls nothing.
package selfimage

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/sirupsen/logrus"
)

const modulePath = "github.com/kreg-dev/kreg"

// Binary is a kreg that runs on Linux.
type Binary struct {
	Path string
	Arch string
	// ID differs whenever the binary's content does.
	ID       string
	Modified time.Time
}

// Find returns a Linux kreg for arch, which is a GOARCH. That is the running
// program if it is one; else the file kreg-linux-ARCH beside it, as release
// archives have; else a build by the Go toolchain.
func Find(ctx context.Context, arch string, log logrus.FieldLogger) (Binary, error) {
	self, err := executable()
	if err != nil {
		return Binary{}, fmt.Errorf("finding kreg's own binary: %w", err)
	}
	info, _ := debug.ReadBuildInfo()
	native := runtime.GOOS == "linux" && runtime.GOARCH == arch
	if native && info != nil && info.Path == modulePath {
		return Open(self, arch)
	}
	return findOther(ctx, self, arch, toolchain{info: info, native: native, log: log})
}

func executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(self)
}

func findOther(ctx context.Context, self, arch string, tools toolchain) (Binary, error) {
	beside := filepath.Join(filepath.Dir(self), "kreg-linux-"+arch)
	if _, err := os.Stat(beside); err == nil {
		return Open(beside, arch)
	}
	built, err := tools.build(ctx, arch)
	if err != nil {
		return Binary{}, fmt.Errorf("containers need a kreg for linux/%s, and building one failed: %w\n"+
			"Put one at %s, as release archives do, or install Go", arch, err, beside)
	}
	return Open(built, arch)
}

// Open checks that the file at path is a Linux program for arch.
func Open(path, arch string) (Binary, error) {
	file, err := os.Open(path)
	if err != nil {
		return Binary{}, err
	}
	defer file.Close()
	program, err := elf.NewFile(file)
	if err != nil {
		return Binary{}, fmt.Errorf("%s is not a Linux program: %w", path, err)
	}
	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	if want, known := machines[arch]; known && program.Machine != want {
		return Binary{}, fmt.Errorf("%s is for %s, and the engine runs %s: replace it with a kreg for linux/%[3]s",
			path, program.Machine, arch)
	}
	stat, err := file.Stat()
	if err != nil {
		return Binary{}, err
	}
	id, err := identify(file, program)
	if err != nil {
		return Binary{}, err
	}
	return Binary{Path: path, Arch: arch, ID: id, Modified: stat.ModTime()}, nil
}

func identify(content io.Reader, program *elf.File) (string, error) {
	// The linker's build ID is a hash of the content, and far quicker to read.
	if note := program.Section(".note.go.buildid"); note != nil {
		content = note.Open()
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)[:8]), nil
}
