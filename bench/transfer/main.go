// Command transfer measures how fast kreg moves a lock's content, beside the tools that
// do the same, and how that grows with the lock. It needs no engine, and makes
// registries of its own. docs/performance.md gives the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

// bench is one run's configuration.
type bench struct {
	kreg, crane   string
	port          int
	rounds        int
	archiveImages int
}

// part measures some rows, in a folder of its own.
type part func(context.Context, shell.Shell) error

func (b bench) parts() map[string]part {
	return map[string]part{
		"pull":    b.pull,
		"archive": b.archive,
		"lock":    b.largeLock,
		"record":  b.largeRecord,
	}
}

func main() {
	var b bench
	flag.StringVar(&b.kreg, "kreg", "bin/kreg", "the kreg to measure")
	flag.StringVar(&b.crane, "crane", "crane", "the crane `program`")
	flag.IntVar(&b.port, "port", 15504, "a free port for the registry")
	flag.IntVar(&b.rounds, "rounds", 3, "how many times each case runs")
	flag.IntVar(&b.archiveImages, "archive-images", 20, "how many images of 100 MB the archive has")
	// A command's peak memory starts from this program's, which the last two parts raise.
	only := flag.String("only", "lock,record,pull,archive", "the `parts` to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	for name := range strings.SplitSeq(*only, ",") {
		if err := b.measure(ctx, name); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

func (b bench) measure(ctx context.Context, name string) error {
	measure := b.parts()[name]
	if measure == nil {
		return fmt.Errorf("there is no part %q", name)
	}
	sh, err := shell.New(ctx, b.kreg, b.port)
	if err != nil {
		return err
	}
	defer os.RemoveAll(sh.Dir)
	return measure(ctx, sh)
}

func median(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }
