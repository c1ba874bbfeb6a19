package selfimage

import (
	"cmp"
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
	dir, err := t.outputDir(source)
	if err != nil {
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

// outputDir makes the folder for the binaries that are built from source.
func (t toolchain) outputDir(source string) (string, error) {
	cache := t.cache
	if cache == "" {
		usersCache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		cache = usersCache
	}
	dir := filepath.Join(cache, "kreg", fmt.Sprintf("%.8x", sha256.Sum256([]byte(source))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return dir, nil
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
	for _, module := range modules {
		if module.Path == modulePath && module.Version != "(devel)" {
			return download(ctx, module.Version)
		}
	}
	return "", errors.New("the source that this kreg was built from is gone")
}

// download returns the folder of a version of kreg in the module cache.
func download(ctx context.Context, version string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", modulePath+"@"+version)
	cmd.Dir = os.TempDir()
	output, runErr := cmd.Output()
	// A failure is described in the output too.
	var module struct{ Dir, Error string }
	parseErr := json.Unmarshal(output, &module)
	if module.Error != "" {
		return "", fmt.Errorf("downloading the source of kreg %s: %s", version, module.Error)
	}
	if err := cmp.Or(runErr, parseErr); err != nil {
		return "", fmt.Errorf("downloading the source of kreg %s: %w", version, err)
	}
	return module.Dir, nil
}
