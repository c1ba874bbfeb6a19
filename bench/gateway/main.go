// Command gateway measures how fast `kreg run --offline` replays files, beside
// mitmproxy's server replay and a TLS server that is asked directly. It needs
// mitmdump and no engine, and makes a registry of its own.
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

type options struct {
	kreg, mitmdump string
	port           int
	rounds         int
	requests       int
	clients        int
	largeMiB       int64
}

func main() {
	var o options
	flag.StringVar(&o.kreg, "kreg", "bin/kreg", "the kreg to measure")
	flag.StringVar(&o.mitmdump, "mitmdump", "mitmdump", "mitmproxy's program, which conda-forge has")
	flag.IntVar(&o.port, "port", 15502, "a free port for the registry; mitmproxy takes the next")
	flag.IntVar(&o.rounds, "rounds", 5, "how many times each case runs")
	flag.IntVar(&o.requests, "requests", 2000, "how many small files one round asks for")
	flag.IntVar(&o.clients, "clients", 8, "how many connections ask for them")
	flag.Int64Var(&o.largeMiB, "large", 512, "the size of the large file, in MiB")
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
	direct, err := startOrigin(sh.Dir, o.largeMiB<<20)
	if err != nil {
		return err
	}
	defer direct.stop()

	defer func() { err = errors.Join(err, sh.Run(context.Background(), sh.Kreg, "down", "--purge")) }()
	kreg, err := replayByKreg(ctx, sh, direct, o)
	if err != nil {
		return err
	}
	defer kreg.stop()
	mitmproxy, err := replayByMitmproxy(ctx, sh, direct, o)
	if err != nil {
		return err
	}
	defer mitmproxy.stop()

	small := func(t *target) (float64, error) { return t.smallFiles(ctx, o.requests, o.clients) }
	if err := compare("4 KiB files", "requests/s", o.rounds, small, mitmproxy, direct, kreg); err != nil {
		return err
	}
	// mitmproxy holds a replayed body in memory, so it is no peer here.
	large := func(t *target) (float64, error) { return t.largeFile(ctx, o.largeMiB<<20) }
	if err := compare(fmt.Sprint(o.largeMiB, " MiB file"), "MiB/s", o.rounds, large, direct, kreg); err != nil {
		return err
	}
	return timeEmptyRun(ctx, sh, 4*o.rounds)
}

// compare interleaves the targets, and prints each one's rate beside the first's.
func compare(title, unit string, rounds int, rate func(*target) (float64, error), targets ...*target) error {
	rates := make([][]float64, len(targets))
	for range rounds {
		for i, t := range targets {
			measured, err := rate(t)
			if err != nil {
				return fmt.Errorf("%s from %s: %w", title, t.name, err)
			}
			rates[i] = append(rates[i], measured)
		}
	}
	for i, t := range targets {
		slices.Sort(rates[i])
		median := rates[i][rounds/2]
		fmt.Printf("%-14s %-10s %7.0f %s (%.0f to %.0f)  %.2f× %s\n",
			title, t.name, median, unit, rates[i][0], rates[i][rounds-1], median/rates[0][rounds/2], targets[0].name)
	}
	return nil
}

func timeEmptyRun(ctx context.Context, sh shell.Shell, rounds int) error {
	var times []int64
	for range rounds {
		start := time.Now()
		if err := sh.Run(ctx, sh.Kreg, "run", "true"); err != nil {
			return err
		}
		times = append(times, time.Since(start).Milliseconds())
	}
	slices.Sort(times)
	fmt.Printf("%-25s %7d ms (%d to %d)\n", "kreg run true", times[rounds/2], times[0], times[rounds-1])
	return nil
}
