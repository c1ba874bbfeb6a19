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
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"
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
	port := flag.String("port", "15501", "a free port for the registry")
	rounds := flag.Int("rounds", 5, "how many times each case runs")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := measure(ctx, *kreg, *image, *port, *rounds)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, kreg, nodeImage, port string, rounds int) (err error) {
	dir, err := os.MkdirTemp("", name)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	sh := shell{"KREG_HOST_PORT=" + port, "KREG_REGISTRY=", "KREG_STATE_DIR=" + dir, "KUBECONFIG=" + filepath.Join(dir, "kubeconfig")}
	up, down := []string{kreg, "up"}, []string{kreg, "down", "--purge"}
	if _, err := sh.run(ctx, []string{kreg, "status"}); err == nil {
		return fmt.Errorf("a registry already runs on port %s, and the benchmark would purge it; choose another with -port", port)
	}
	deleteCluster := []string{"kind", "delete", "cluster", "--name", name}
	defer func() {
		_, cleanupErr := sh.run(context.Background(), deleteCluster, down)
		err = errors.Join(err, cleanupErr)
	}()
	image, err := sh.run(ctx, up, []string{"docker", "inspect", "--format", "{{.Config.Image}}", "kreg-" + port})
	if err != nil {
		return err
	}

	// The peer starts the same container, and does not wait for it to answer.
	dockerRun := []string{"docker", "run", "-d", "--name", name, "--network", "kind", "-p", "127.0.0.1:" + port + ":5001", image, "serve", "--data-dir", "/data"}
	if err := sh.compare(ctx, rounds,
		trial{"docker run -d", [][]string{down}, [][]string{dockerRun}, [][]string{{"docker", "rm", "-f", name}}},
		trial{"kreg up, image present", nil, [][]string{up}, [][]string{down}},
		trial{"kreg up, image absent", [][]string{{"docker", "rmi", image}}, [][]string{up}, nil},
	); err != nil {
		return err
	}
	flags := []string{"--name", name, "--image", nodeImage}
	return sh.compare(ctx, rounds,
		trial{"kind create cluster", nil, [][]string{append([]string{"kind", "create", "cluster"}, flags...)}, [][]string{deleteCluster}},
		trial{"kreg cluster create", nil, [][]string{append([]string{kreg, "cluster", "create"}, flags...)}, [][]string{deleteCluster}},
	)
}

// shell is the variables that commands get beside the user's.
type shell []string

// run returns the output of the last of commands.
func (sh shell) run(ctx context.Context, commands ...[]string) (string, error) {
	var output []byte
	for _, args := range commands {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Env = append(os.Environ(), sh...)
		var err error
		if output, err = cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	return strings.TrimSpace(string(output)), nil
}

// compare interleaves trials, and prints each one's times beside the first's.
func (sh shell) compare(ctx context.Context, rounds int, trials ...trial) error {
	seconds := make([][]float64, len(trials))
	for range rounds {
		for i, t := range trials {
			if _, err := sh.run(ctx, t.before...); err != nil {
				return err
			}
			start := time.Now()
			if _, err := sh.run(ctx, t.timed...); err != nil {
				return err
			}
			seconds[i] = append(seconds[i], time.Since(start).Seconds())
			if _, err := sh.run(ctx, t.cleanup...); err != nil {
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
