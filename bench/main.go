// Command bench measures kreg's registry beside stock distribution, crane's
// registry and a bare net/http server, and prints Markdown tables.
// docs/performance.md gives the method; `make bench` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

// bench is one run's configuration.
type bench struct {
	kreg, stock, crane string
	dir                string
	rounds             int
	burst              time.Duration
	largeSize          int64
	manyImages         int

	// keepStores leaves each server's store until the run ends.
	keepStores bool

	table table
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var b bench
	flag.StringVar(&b.kreg, "kreg", "bin/kreg", "the kreg `program`")
	flag.StringVar(&b.stock, "stock", "bin/peers/registry", "distribution's registry `program`")
	flag.StringVar(&b.crane, "crane", "",
		"the crane `program`; empty leaves it out (it needs about four times -mib of memory)")
	flag.IntVar(&b.rounds, "rounds", 5, "how often each server takes its turn")
	flag.DurationVar(&b.burst, "burst", time.Second, "how long each request rate is measured")
	flag.IntVar(&b.manyImages, "images", 10000, "the larger number of images in the scale part")
	mib := flag.Int64("mib", 512, "the size of the large blob")
	only := flag.String("only", "reads,small,large,cold,scale", "the `parts` to run")
	bareAddr := flag.String("bare", "", "be the bare server, on `address`")
	flag.Parse()
	if *bareAddr != "" {
		return serveBare(ctx, *bareAddr, flag.Arg(0))
	}
	b.largeSize = *mib << 20

	dir, err := os.MkdirTemp("", "kreg-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b.dir = dir
	return b.measure(ctx, strings.Split(*only, ","))
}

// measure runs the parts with these names, and prints their figures.
func (b *bench) measure(ctx context.Context, names []string) error {
	parts := map[string]func(context.Context) error{
		"reads": b.reads, "small": b.smallPushes, "large": b.largeBlob, "cold": b.coldPull, "scale": b.scale,
	}
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q", name)
		}
	}
	for _, name := range names {
		fmt.Fprintln(os.Stderr, "measuring", name)
		if err := parts[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	b.table.print(os.Stdout)
	return nil
}

// interleave gives each of kinds a fresh process in every round. The order
// rotates, so that none always follows the same one.
func (b *bench) interleave(ctx context.Context, kinds []kind, upstream string, measure func(*process) error) error {
	for round := range b.rounds {
		for i := range kinds {
			k := kinds[(round+i)%len(kinds)]
			if k == crane && b.crane == "" {
				continue
			}
			if err := b.withFresh(ctx, k, upstream, measure); err != nil {
				return fmt.Errorf("%s: %w", k, err)
			}
		}
	}
	return nil
}

// withFresh runs a server with an empty store, while use runs.
func (b *bench) withFresh(ctx context.Context, k kind, upstream string, use func(*process) error) error {
	dir, err := os.MkdirTemp(b.dir, string(k))
	if err != nil {
		return err
	}
	if !b.keepStores {
		defer os.RemoveAll(dir)
	}
	return b.withServer(ctx, k, dir, upstream, use)
}
