// Command front measures docker save and docker build under kreg run, each beside
// the same command without it. It needs docker, and makes a registry and images of its own.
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

	"github.com/kreg-dev/kreg/bench/internal/shell"
	"github.com/kreg-dev/kreg/bench/internal/trial"
)

const name = "kreg-bench-front"

type options struct {
	kreg, only   string
	port, rounds int
	mebibytes    int64
}

func main() {
	var o options
	flag.StringVar(&o.kreg, "kreg", "bin/kreg", "the kreg to measure")
	flag.StringVar(&o.only, "only", "save,classic,buildkit", "the `parts` to run")
	flag.IntVar(&o.port, "port", 15511, "a free port for the registry")
	flag.IntVar(&o.rounds, "rounds", 5, "how many times each case runs")
	flag.Int64Var(&o.mebibytes, "size", 256, "the MiB of the saved image and of a build's context")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := measure(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, o options) (err error) {
	sh, err := shell.New(ctx, o.kreg, o.port)
	if err != nil {
		return err
	}
	defer os.RemoveAll(sh.Dir)
	defer func() { err = errors.Join(err, sh.Run(context.Background(), sh.Kreg, "down", "--purge")) }()
	b, err := startBench(ctx, sh, o)
	if err != nil {
		return err
	}
	defer b.close()

	parts := map[string]func(context.Context) error{
		"save":     b.save,
		"classic":  func(ctx context.Context) error { return b.build(ctx, "classic build", "DOCKER_BUILDKIT=0") },
		"buildkit": func(ctx context.Context) error { return b.build(ctx, "BuildKit build", "DOCKER_BUILDKIT=1") },
	}
	for chosen := range strings.SplitSeq(o.only, ",") {
		if parts[chosen] == nil {
			return fmt.Errorf("there is no part %q; -h lists them", chosen)
		}
		if err := parts[chosen](ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) save(ctx context.Context) error {
	if err := b.sh.RunAll(ctx, b.newContext(), buildCommand()); err != nil {
		return err
	}
	save := []string{"sh", "-c", "docker save " + built + " >/dev/null"}
	err := b.compare(ctx, trial.Trial{Label: "docker save", Timed: trial.Commands{save}})
	return errors.Join(err, b.sh.Run(context.Background(), "docker", "rmi", built))
}

func (b *bench) build(ctx context.Context, label, builder string) error {
	return b.compare(ctx, trial.Trial{
		Label:   label,
		Before:  trial.Commands{b.newContext(), {"sync"}},
		Timed:   trial.Commands{slices.Concat([]string{"env", builder}, buildCommand())},
		Cleanup: trial.Commands{{"docker", "rmi", built}},
	})
}

func buildCommand() []string {
	return []string{"docker", "build", "--quiet", "--tag", built, "context"}
}

// newContext returns a command that leaves a builder nothing to reuse.
func (b *bench) newContext() []string {
	return []string{"sh", "-c", fmt.Sprintf("head -c %d /dev/urandom >context/data", b.mebibytes<<20)}
}

// compare runs a trial of one command directly, and in the run that is under way.
func (b *bench) compare(ctx context.Context, direct trial.Trial) error {
	inRun := direct
	inRun.Label += " in a run"
	inRun.Timed = trial.Commands{slices.Concat([]string{"env", "DOCKER_HOST=" + b.front}, direct.Timed[0])}
	return trial.Compare(ctx, b.sh, b.rounds, direct, inRun)
}
