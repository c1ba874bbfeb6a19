package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// better says which way a figure should go.
type better bool

const (
	higher better = true
	lower  better = false
)

type row struct {
	name, unit string
	better     better
}

// table holds each figure once per round.
type table struct {
	rows    []row
	figures map[row]map[kind][]float64
	peaks   map[kind]float64

	sizes        []int
	scaleRows    []string
	scaleFigures map[string]map[int][]float64
}

func (t *table) add(r row, k kind, figure float64) {
	if t.figures == nil {
		t.figures = map[row]map[kind][]float64{}
	}
	if t.figures[r] == nil {
		t.rows = append(t.rows, r)
		t.figures[r] = map[kind][]float64{}
	}
	t.figures[r][k] = append(t.figures[r][k], figure)
}

func (t *table) addScale(name string, column int, figure float64) {
	if t.scaleFigures == nil {
		t.scaleFigures = map[string]map[int][]float64{}
	}
	if t.scaleFigures[name] == nil {
		t.scaleRows = append(t.scaleRows, name)
		t.scaleFigures[name] = map[int][]float64{}
	}
	t.scaleFigures[name][column] = append(t.scaleFigures[name][column], figure)
}

func (t *table) notePeak(k kind, mib float64) {
	if t.peaks == nil {
		t.peaks = map[kind]float64{}
	}
	t.peaks[k] = max(t.peaks[k], mib)
}

func (t *table) print(w io.Writer) {
	t.printComparison(w)
	if len(t.scaleRows) > 0 {
		fmt.Fprintln(w)
		t.printScale(w)
	}
}

func (t *table) printComparison(w io.Writer) {
	printHeading(w, "Work", "kreg", "stock", "crane", "bare", "kreg's speed against stock", "against bare")
	for _, r := range t.rows {
		f := t.figures[r]
		printRow(w, r.name+", "+r.unit, median(f[kreg]), median(f[stock]), median(f[crane]), median(f[bare]),
			ratio(f[kreg], f[stock], r.better), ratio(f[kreg], f[bare], r.better))
	}
	peak := func(k kind) string { return format(t.peaks[k]) }
	printRow(w, "peak memory in all parts, MiB", peak(kreg), peak(stock), peak(crane), peak(bare), "", "")
}

func (t *table) printScale(w io.Writer) {
	tenth, all := fmt.Sprint(t.sizes[1]), fmt.Sprint(t.sizes[2])
	printHeading(w, "kreg with this many images", "0", tenth, all, "growth for ten times the images")
	for _, name := range t.scaleRows {
		f := t.scaleFigures[name]
		printRow(w, name, median(f[0]), median(f[1]), median(f[2]), ratio(f[2], f[1], higher))
	}
}

func printHeading(w io.Writer, cells ...string) {
	printRow(w, cells...)
	printRow(w, slices.Repeat([]string{"---"}, len(cells))...)
}

func printRow(w io.Writer, cells ...string) {
	fmt.Fprintln(w, "| "+strings.Join(cells, " | ")+" |")
}

// ratio is the median of the rounds' own ratios, which cancels the drift between rounds.
func ratio(ours, theirs []float64, b better) string {
	var ratios []float64
	for i := range min(len(ours), len(theirs)) {
		if ours[i] <= 0 || theirs[i] <= 0 {
			continue
		}
		if b == higher {
			ratios = append(ratios, ours[i]/theirs[i])
		} else {
			ratios = append(ratios, theirs[i]/ours[i])
		}
	}
	if len(ratios) == 0 {
		return ""
	}
	return median(ratios) + "×"
}

func median(figures []float64) string {
	if len(figures) == 0 {
		return ""
	}
	sorted := slices.Sorted(slices.Values(figures))
	below := sorted[(len(sorted)-1)/2]
	above := sorted[len(sorted)/2]
	return format((below + above) / 2)
}

func format(figure float64) string {
	switch {
	case figure == 0:
		return ""
	case figure < 2:
		return fmt.Sprintf("%.2f", figure)
	case figure < 100:
		return fmt.Sprintf("%.1f", figure)
	}
	return fmt.Sprintf("%.0f", figure)
}
