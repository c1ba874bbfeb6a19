package selfimage

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/sirupsen/logrus"
)

// toolchain builds the running kreg's source for Linux.
type toolchain struct {
	info *debug.BuildInfo
	// native is whether the target is this machine.
	native bool
	log    logrus.FieldLogger
	// source and cache, if set, are the module's folder and the user's cache.
	source, cache string
}

// build returns the path of the binary. It is kept in the user's cache, where
// the go command finds it up to date the next time.
func (t toolchain) build(ctx context.Context, arch string) (string, error) {
	source, err := t.findSource(ctx)
	if err != nil {
		return "", err
	}
	if t.cache == "" {
		if t.cache, err = os.UserCacheDir(); err != nil {
			return "", err
		}
	}
	dir := filepath.Join(t.cache, "kreg", fmt.Sprintf("%.8x", sha256.Sum256([]byte(source))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	out := filepath.Join(dir, "kreg-linux-"+arch)
	lock := flock.New(out + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()

	if _, err := os.Stat(out); err != nil {
		t.log.Infof("Building kreg for linux/%s with the Go toolchain; the first time takes a few minutes", arch)
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", out, ".")
	cmd.Dir = source
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "GOWORK=off", "GOFLAGS=")
	if !t.native {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build in %s: %w\n%s", source, err, output)
	}
	return out, nil
}

// findSource returns the folder that the running kreg was compiled from: a
// checkout, or the module cache after `go install`.
func (t toolchain) findSource(ctx context.Context) (string, error) {
	if t.source != "" {
		return t.source, nil
	}
	if _, file, _, ok := runtime.Caller(0); ok && filepath.IsAbs(file) {
		root := filepath.Join(filepath.Dir(file), "..", "..", "..")
		if _, err := os.Stat(filepath.Join(root, "main.go")); err == nil {
			return root, nil
		}
	}
	if t.info == nil {
		return "", errors.New("this kreg does not know its own version")
	}
	modules := append([]*debug.Module{&t.info.Main}, t.info.Deps...)
	at := slices.IndexFunc(modules, func(m *debug.Module) bool { return m.Path == modulePath && m.Version != "(devel)" })
	if at < 0 {
		return "", errors.New("the source that this kreg was built from is gone")
	}
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", modulePath+"@"+modules[at].Version)
	cmd.Dir = os.TempDir()
	output, err := cmd.Output()
	var module struct{ Dir, Error string }
	if json.Unmarshal(output, &module) != nil || module.Dir == "" {
		return "", fmt.Errorf("downloading the source of kreg %s: %w %s", modules[at].Version, err, module.Error)
	}
	return module.Dir, nil
}
