// Command startup measures kreg up beside docker run, and kreg cluster create and
// kind under kreg run beside plain kind create cluster. It needs docker and kind,
// and makes a registry and clusters of its own.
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
	"time"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

const name = "kreg-bench-startup"

// trial is one command to time, with those that come before and after it, if any.
type trial struct {
	label                  string
	before, timed, cleanup []string
}

func main() {
	kreg := flag.String("kreg", "bin/kreg", "the kreg to measure")
	image := flag.String("image", "", "the node image, which the engine must have; empty for kind's default")
	port := flag.Int("port", 15501, "a free port for the registry")
	rounds := flag.Int("rounds", 5, "how many times each case runs")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := measure(ctx, *kreg, *image, *port, *rounds)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, kreg, nodeImage string, port, rounds int) (err error) {
	sh, err := shell.New(ctx, kreg, port)
	if err != nil {
		return err
	}
	defer os.RemoveAll(sh.Dir)
	defer func() {
		cleanupErr := sh.RunAll(context.Background(), deleteCluster(), []string{sh.Kreg, "down", "--purge"})
		err = errors.Join(err, cleanupErr)
	}()
	if err := compareUp(ctx, sh, rounds); err != nil {
		return err
	}
	return compareCreate(ctx, sh, nodeImage, rounds)
}

func deleteCluster() []string { return []string{"kind", "delete", "cluster", "--name", name} }

// compareUp leaves the registry running.
func compareUp(ctx context.Context, sh shell.Shell, rounds int) error {
	up := []string{sh.Kreg, "up"}
	down := []string{sh.Kreg, "down", "--purge"}
	if err := sh.Run(ctx, up...); err != nil {
		return err
	}
	inspect := sh.Command(ctx, "docker", "inspect", "--format", "{{.Config.Image}}", fmt.Sprint("kreg-", sh.Port))
	image, err := shell.Output(inspect)
	if err != nil {
		return err
	}
	// The peer starts the same container, and does not wait for it to answer.
	dockerRun := []string{
		"docker", "run", "-d", "--name", name, "--network", "kind", "-p", fmt.Sprintf("127.0.0.1:%d:5001", sh.Port),
		image, "serve", "--data-dir", "/data",
	}
	return compare(ctx, sh, rounds,
		trial{label: "docker run -d", before: down, timed: dockerRun, cleanup: []string{"docker", "rm", "-f", name}},
		trial{label: "kreg up, image present", timed: up, cleanup: down},
		trial{label: "kreg up, image absent", before: []string{"docker", "rmi", image}, timed: up},
	)
}

func compareCreate(ctx context.Context, sh shell.Shell, nodeImage string, rounds int) error {
	byKind := []string{"kind", "create", "cluster", "--name", name, "--image", nodeImage}
	byKreg := []string{sh.Kreg, "cluster", "create", "--name", name, "--image", nodeImage}
	underRun := append([]string{sh.Kreg, "run"}, byKind...)
	return compare(ctx, sh, rounds,
		trial{label: "kind create cluster", timed: byKind, cleanup: deleteCluster()},
		trial{label: "kreg cluster create", timed: byKreg, cleanup: deleteCluster()},
		trial{label: "kind, under kreg run", timed: underRun, cleanup: deleteCluster()},
	)
}

// compare interleaves trials, and prints each one's times beside the first's.
func compare(ctx context.Context, sh shell.Shell, rounds int, trials ...trial) error {
	seconds := make([][]float64, len(trials))
	for range rounds {
		for i, t := range trials {
			took, err := t.run(ctx, sh)
			if err != nil {
				return err
			}
			seconds[i] = append(seconds[i], took.Seconds())
		}
	}
	for i, t := range trials {
		slices.Sort(seconds[i])
		median := seconds[i][rounds/2]
		peer := seconds[0][rounds/2]
		fmt.Printf("%-24s %6.2f s (%.2f to %.2f)  %.2f× and %+.2f s against %s\n",
			t.label, median, seconds[i][0], seconds[i][rounds-1], median/peer, median-peer, trials[0].label)
	}
	return nil
}

func (t trial) run(ctx context.Context, sh shell.Shell) (time.Duration, error) {
	if t.before != nil {
		if err := sh.Run(ctx, t.before...); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	if err := sh.Run(ctx, t.timed...); err != nil {
		return 0, err
	}
	took := time.Since(start)
	if t.cleanup != nil {
		if err := sh.Run(ctx, t.cleanup...); err != nil {
			return 0, err
		}
	}
	return took, nil
}
