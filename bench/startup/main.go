// Command startup measures kreg up beside docker run; kreg cluster create and kind
// under kreg run beside plain kind; and the way from an export to a Ready pod. It
// needs docker, kind and kubectl, and makes a registry and clusters of its own.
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
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

const name = "kreg-bench-startup"

// trial is the commands to time, with those that come before and after them, if any.
type trial struct {
	label                  string
	before, timed, cleanup commands
}

type commands [][]string

// bench is one run's configuration.
type bench struct {
	shell.Shell
	nodeImage, base string
	rounds          int
}

func main() {
	var b bench
	kreg := flag.String("kreg", "bin/kreg", "the kreg to measure")
	flag.StringVar(&b.nodeImage, "image", defaults.Image, "the node image, which the engine must have")
	flag.StringVar(&b.base, "base", "busybox", "an image with sleep, which the engine must have for the offline part")
	port := flag.Int("port", 15501, "a free port for the registry")
	flag.IntVar(&b.rounds, "rounds", 5, "how many times each case runs")
	only := flag.String("only", "up,create,offline", "the `parts` to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.measure(ctx, *kreg, *port, strings.Split(*only, ","))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) measure(ctx context.Context, kreg string, port int, names []string) (err error) {
	b.Shell, err = shell.New(ctx, kreg, port)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.Dir)
	defer func() {
		cleanupErr := b.RunAll(context.Background(), deleteCluster(), b.down())
		err = errors.Join(err, cleanupErr)
	}()
	parts := map[string]func(context.Context) error{"up": b.up, "create": b.create, "offline": b.offline}
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q", name)
		}
		if err := parts[name](ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) down() []string { return []string{b.Kreg, "down", "--purge"} }

func deleteCluster() []string { return []string{"kind", "delete", "cluster", "--name", name} }

func (b *bench) up(ctx context.Context) error {
	up := []string{b.Kreg, "up"}
	down := commands{b.down()}
	if err := b.Run(ctx, up...); err != nil {
		return err
	}
	inspect := b.Command(ctx, "docker", "inspect", "--format", "{{.Config.Image}}", fmt.Sprint("kreg-", b.Port))
	image, err := shell.Output(inspect)
	if err != nil {
		return err
	}
	// The peer starts the same container, and does not wait for it to answer.
	dockerRun := []string{
		"docker", "run", "-d", "--name", name, "--network", "kind", "-p", fmt.Sprintf("127.0.0.1:%d:5001", b.Port),
		image, "serve", "--data-dir", "/data",
	}
	remove := []string{"docker", "rm", "-f", name}
	return b.compare(ctx,
		trial{label: "docker run -d", before: down, timed: commands{dockerRun}, cleanup: commands{remove}},
		trial{label: "kreg up, image present", timed: commands{up}, cleanup: down},
		trial{label: "kreg up, image absent", before: commands{{"docker", "rmi", image}}, timed: commands{up}},
	)
}

func (b *bench) create(ctx context.Context) error {
	if err := b.Run(ctx, b.Kreg, "up"); err != nil {
		return err
	}
	byKind := []string{"kind", "create", "cluster", "--name", name, "--image", b.nodeImage}
	byKreg := []string{b.Kreg, "cluster", "create", "--name", name, "--image", b.nodeImage}
	underRun := append([]string{b.Kreg, "run"}, byKind...)
	return b.compare(ctx,
		trial{label: "kind create cluster", timed: commands{byKind}, cleanup: commands{deleteCluster()}},
		trial{label: "kreg cluster create", timed: commands{byKreg}, cleanup: commands{deleteCluster()}},
		trial{label: "kind, under kreg run", timed: commands{underRun}, cleanup: commands{deleteCluster()}},
	)
}

// compare interleaves trials, and prints each one's times beside the first's.
func (b *bench) compare(ctx context.Context, trials ...trial) error {
	seconds := make([][]float64, len(trials))
	for range b.rounds {
		for i, t := range trials {
			took, err := t.run(ctx, b.Shell)
			if err != nil {
				return err
			}
			seconds[i] = append(seconds[i], took.Seconds())
		}
	}
	for i, t := range trials {
		slices.Sort(seconds[i])
		median := seconds[i][b.rounds/2]
		peer := seconds[0][b.rounds/2]
		fmt.Printf("%-30s %6.2f s (%.2f to %.2f)  %.2f× and %+.2f s against %s\n",
			t.label, median, seconds[i][0], seconds[i][b.rounds-1], median/peer, median-peer, trials[0].label)
	}
	return nil
}

func (t trial) run(ctx context.Context, sh shell.Shell) (time.Duration, error) {
	if err := sh.RunAll(ctx, t.before...); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := sh.RunAll(ctx, t.timed...); err != nil {
		return 0, err
	}
	took := time.Since(start)
	return took, sh.RunAll(ctx, t.cleanup...)
}
