// Package trial times commands beside a peer.
package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

// Trial is the commands to time, with those that come before and after them, if any.
type Trial struct {
	Label                  string
	Before, Timed, Cleanup Commands
}

// Commands run in order, each as a program and its arguments.
type Commands [][]string

// Compare interleaves trials, and prints each one's times beside the first's.
func Compare(ctx context.Context, sh shell.Shell, rounds int, trials ...Trial) error {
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
		fmt.Printf("%-30s %6.2f s (%.2f to %.2f)  %.2f× and %+.2f s against %s\n",
			t.Label, median, seconds[i][0], seconds[i][rounds-1], median/peer, median-peer, trials[0].Label)
	}
	return nil
}

func (t Trial) run(ctx context.Context, sh shell.Shell) (time.Duration, error) {
	if err := sh.RunAll(ctx, t.Before...); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := sh.RunAll(ctx, t.Timed...); err != nil {
		return 0, err
	}
	took := time.Since(start)
	return took, sh.RunAll(ctx, t.Cleanup...)
}
