//go:build unix

// Command load measures kreg load beside kind load and docker push, its memory,
// and a kreg build that has nothing to do. It needs docker, kind and kubectl, and
// makes a registry and a cluster of its own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// bench is the settings of a run, and the shell that its commands run in.
type bench struct {
	kreg, name, base string
	port, rounds     int
	dir              string
}

func main() {
	var b bench
	flag.StringVar(&b.kreg, "kreg", "bin/kreg", "the kreg to measure")
	flag.StringVar(&b.name, "name", "kreg-bench-load", "the name of the cluster, and the prefix of images")
	flag.StringVar(&b.base, "base", "busybox", "a small image in the engine that has sleep")
	flag.IntVar(&b.port, "port", 15401, "a free port for the registry")
	flag.IntVar(&b.rounds, "rounds", 3, "how many times each case runs")
	parts := flag.String("parts", "build,ready,memory", "what to measure")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.measure(ctx, strings.Split(*parts, ","))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) measure(ctx context.Context, parts []string) (err error) {
	if b.kreg, err = filepath.Abs(b.kreg); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "kreg-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.run(ctx, b.kreg, "status") == nil {
		return fmt.Errorf("a registry already runs on port %d, and the benchmark would purge it; choose another with -port", b.port)
	}
	if err := b.run(ctx, b.kreg, "up"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.run(context.Background(), b.kreg, "down", "--purge")) }()
	known := map[string]func(context.Context) error{"build": b.unchangedBuild, "ready": b.timeToReady, "memory": b.memory}
	for _, part := range parts {
		if known[part] == nil {
			return fmt.Errorf("there is no part %q", part)
		}
		if err := known[part](ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = b.dir
	cmd.Env = append(os.Environ(), "KREG_HOST_PORT="+strconv.Itoa(b.port), "KREG_REGISTRY=",
		"KREG_STATE_DIR="+filepath.Join(b.dir, "state"), "KUBECONFIG="+filepath.Join(b.dir, "kubeconfig"))
	return cmd
}

func (b *bench) run(ctx context.Context, args ...string) error { return wait(b.command(ctx, args...)) }

func wait(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
