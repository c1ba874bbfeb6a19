// Command startup measures kreg up beside docker run, and kreg cluster create
// beside kind create cluster. It needs docker and kind, and makes a registry and
// clusters of its own.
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

// trial is one thing to time, with what comes before and after it.
type trial struct {
	label                  string
	before, timed, cleanup [][]string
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
	up, down := []string{sh.Kreg, "up"}, []string{sh.Kreg, "down", "--purge"}
	deleteCluster := []string{"kind", "delete", "cluster", "--name", name}
	defer func() { err = errors.Join(err, sh.RunAll(context.Background(), deleteCluster, down)) }()
	if err := sh.Run(ctx, up...); err != nil {
		return err
	}
	image, err := shell.Output(sh.Command(ctx, "docker", "inspect", "--format", "{{.Config.Image}}", fmt.Sprint("kreg-", port)))
	if err != nil {
		return err
	}

	// The peer starts the same container, and does not wait for it to answer.
	dockerRun := []string{"docker", "run", "-d", "--name", name, "--network", "kind", "-p", fmt.Sprintf("127.0.0.1:%d:5001", port), image, "serve", "--data-dir", "/data"}
	if err := compare(ctx, sh, rounds,
		trial{"docker run -d", [][]string{down}, [][]string{dockerRun}, [][]string{{"docker", "rm", "-f", name}}},
		trial{"kreg up, image present", nil, [][]string{up}, [][]string{down}},
		trial{"kreg up, image absent", [][]string{{"docker", "rmi", image}}, [][]string{up}, nil},
	); err != nil {
		return err
	}
	flags := []string{"--name", name, "--image", nodeImage}
	return compare(ctx, sh, rounds,
		trial{"kind create cluster", nil, [][]string{append([]string{"kind", "create", "cluster"}, flags...)}, [][]string{deleteCluster}},
		trial{"kreg cluster create", nil, [][]string{append([]string{sh.Kreg, "cluster", "create"}, flags...)}, [][]string{deleteCluster}},
	)
}

// compare interleaves trials, and prints each one's times beside the first's.
func compare(ctx context.Context, sh shell.Shell, rounds int, trials ...trial) error {
	seconds := make([][]float64, len(trials))
	for range rounds {
		for i, t := range trials {
			if err := sh.RunAll(ctx, t.before...); err != nil {
				return err
			}
			start := time.Now()
			if err := sh.RunAll(ctx, t.timed...); err != nil {
				return err
			}
			seconds[i] = append(seconds[i], time.Since(start).Seconds())
			if err := sh.RunAll(ctx, t.cleanup...); err != nil {
				return err
			}
		}
	}
	for i, t := range trials {
		slices.Sort(seconds[i])
		median, peer := seconds[i][rounds/2], seconds[0][rounds/2]
		fmt.Printf("%-24s %6.2f s (%.2f to %.2f)  %.2f× and %+.2f s against %s\n", t.label, median, seconds[i][0], seconds[i][rounds-1], median/peer, median-peer, trials[0].label)
	}
	return nil
}
