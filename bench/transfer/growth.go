package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

// growth holds figures at the usual size and at ten times that.
type growth struct {
	rows    []string
	figures map[string]*[2][]float64
	// column is the size that is being measured.
	column int
}

// compareSizes measures each size in every round, and prints the medians.
func (b bench) compareSizes(title string, usual int, measure func(g *growth, size int) error) error {
	g := &growth{figures: map[string]*[2][]float64{}}
	for range b.rounds {
		for column, size := range []int{usual, 10 * usual} {
			g.column = column
			if err := measure(g, size); err != nil {
				return err
			}
		}
	}
	fmt.Printf("| %s | %d | %d | Growth |\n| --- | --- | --- | --- |\n", title, usual, 10*usual)
	for _, row := range g.rows {
		small := median(g.figures[row][0])
		large := median(g.figures[row][1])
		fmt.Printf("| %s | %.0f | %.0f | %.1f× |\n", row, small, large, large/small)
	}
	return nil
}

func (g *growth) add(row string, figure float64) {
	if g.figures[row] == nil {
		g.rows = append(g.rows, row)
		g.figures[row] = new([2][]float64)
	}
	g.figures[row][g.column] = append(g.figures[row][g.column], figure)
}

// runAll adds the time of each kreg command, and the peak memory of the largest.
func (g *growth) runAll(ctx context.Context, sh shell.Shell, commands ...string) error {
	var peak float64
	for _, command := range commands {
		cmd := sh.Command(ctx, sh.Kreg)
		cmd.Args = append(cmd.Args, strings.Fields(command)...)
		began := time.Now()
		if _, err := shell.Output(cmd); err != nil {
			return err
		}
		g.add("`kreg "+command+"`, ms", time.Since(began).Seconds()*1000)
		peak = max(peak, exitedPeakMiB(cmd.ProcessState))
	}
	g.add("peak memory of a command, MiB", peak)
	return nil
}
