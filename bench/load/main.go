//go:build unix

// Command load measures kreg load beside kind load and docker push, its memory,
// and a kreg build that has nothing to do. It needs docker or podman, kind and
// kubectl, and makes a registry and a cluster of its own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

// bench is the settings of a run, and the shell that its commands run in.
type bench struct {
	shell.Shell
	name, base, nodeImage string
	// engine is docker or podman.
	engine string
	rounds int
}

func main() {
	var b bench
	flag.StringVar(&b.Kreg, "kreg", "bin/kreg", "the kreg to measure")
	flag.StringVar(&b.name, "name", "kreg-bench-load", "the name of the cluster, and the prefix of images")
	flag.StringVar(&b.base, "base", "busybox", "a small image in the engine that has sleep")
	flag.StringVar(&b.nodeImage, "image", defaults.Image, "the node image")
	flag.StringVar(&b.engine, "engine", "docker", "the engine's command: docker or podman")
	flag.IntVar(&b.Port, "port", 15401, "a free port for the registry")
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
	b.Shell, err = shell.New(ctx, b.Kreg, b.Port)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.Dir)
	if err := b.Run(ctx, b.Kreg, "up"); err != nil {
		return err
	}
	defer func() {
		downErr := b.Run(context.Background(), b.Kreg, "down", "--purge")
		err = errors.Join(err, downErr)
	}()
	known := map[string]func(context.Context) error{
		"build":  b.unchangedBuild,
		"ready":  b.timeToReady,
		"memory": b.memory,
	}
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

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
