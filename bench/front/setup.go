package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/kreg-dev/kreg/bench/internal/shell"
	"github.com/kreg-dev/kreg/internal/image/layer"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

const (
	base  = "bench.test/front/base:1"
	built = "localhost/" + name
)

// bench is a project whose Dockerfile has a pinned base, and a run of it that is under way.
type bench struct {
	options
	sh shell.Shell
	// front is the run's DOCKER_HOST.
	front    string
	cleanups []func()
}

func startBench(ctx context.Context, sh shell.Shell, o options) (*bench, error) {
	b := &bench{options: o, sh: sh}
	for _, step := range []func(context.Context) error{b.writeProject, b.pullBase, b.startRun} {
		if err := step(ctx); err != nil {
			b.close()
			return nil, err
		}
	}
	return b, nil
}

func (b *bench) close() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
}

func (b *bench) writeProject(context.Context) error {
	image, err := baseImage()
	if err != nil {
		return err
	}
	registry := mockregistry.New(mockregistry.Options{})
	upstream := httptest.NewServer(registry)
	b.cleanups = append(b.cleanups, upstream.Close)
	return errors.Join(
		registry.Put("front/base:1", image),
		os.WriteFile(filepath.Join(b.sh.Dir, "kreg.yaml"), []byte("upstreams:\n  bench.test: "+upstream.URL+"\n"), 0o644),
		os.Mkdir(filepath.Join(b.sh.Dir, "context"), 0o755),
		os.WriteFile(filepath.Join(b.sh.Dir, "context", "Dockerfile"), []byte("FROM "+base+"\nCOPY data /\n"), 0o644),
	)
}

func baseImage() (v1.Image, error) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	files, err := layer.New(layer.File{Path: "/base", Data: []byte(name)})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, files)
}

func (b *bench) pullBase(ctx context.Context) error {
	inRun := func(args ...string) []string { return append([]string{b.sh.Kreg, "run"}, args...) }
	b.cleanups = append(b.cleanups, func() { _ = b.sh.Run(context.Background(), inRun("docker", "rmi", base)...) })
	// A container would not reach the upstream on loopback.
	up := []string{b.sh.Kreg, "up", "--runtime", "process"}
	return b.sh.RunAll(ctx, up, inRun("docker", "pull", base), []string{b.sh.Kreg, "lock"})
}

// startRun starts one that lasts until its input is closed.
func (b *bench) startRun(ctx context.Context) error {
	cmd := b.sh.Command(ctx, b.sh.Kreg, "--quiet", "run", "sh", "-c", `echo "$DOCKER_HOST"; cat`)
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	b.cleanups = append(b.cleanups, func() {
		in.Close()
		_ = cmd.Wait() // It has said what went wrong.
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return fmt.Errorf("%s named no socket: %w", cmd, err)
	}
	b.front = strings.TrimSpace(line)
	return nil
}
