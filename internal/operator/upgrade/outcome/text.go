package outcome

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// Text returns the releases, the matrix of paths by steps, and each failure.
func (r *Report) Text() string {
	var text strings.Builder
	r.writeReleases(&text)
	r.writeMatrix(&text)
	for _, path := range r.Paths {
		for _, step := range path.Steps {
			if step.Status == Failed {
				fmt.Fprintf(&text, "FAIL %s, at %s\n", path.Name, path.Title(step))
				for line := range strings.SplitSeq(step.Error, "\n") {
					fmt.Fprintf(&text, "  %s\n", line)
				}
			}
		}
		if path.Artifacts != "" {
			fmt.Fprintf(&text, "  Events, logs and objects are in %s\n", path.Artifacts)
		}
		if path.Status == Failed {
			text.WriteString("\n")
		}
	}
	fmt.Fprintf(&text, "%d passed, %d failed, %d not run\n", r.Count(Passed), r.Count(Failed), r.Count(Skipped))
	return text.String()
}

func (r *Report) writeReleases(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RELEASE\tVERSION\tMETHOD\tSOURCE")
	for _, release := range r.Releases {
		version := cmp.Or(release.Version, "-")
		if release.Selector != "" {
			version += " (" + release.Selector + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", release.Name, version, release.Method, release.Source)
	}
	fmt.Fprintln(table)
	_ = table.Flush()
}

// writeMatrix gives each release of each path a row.
func (r *Report) writeMatrix(w io.Writer) {
	columns := r.columns()
	var matrix strings.Builder
	table := tabwriter.NewWriter(&matrix, 0, 0, 1, ' ', 0)
	fmt.Fprint(table, "PATH ")
	for _, column := range columns {
		fmt.Fprintf(table, "\t%s", column)
	}
	for _, path := range r.Paths {
		for hop, release := range path.Releases {
			if hop > 0 {
				release = " -> " + release
			}
			fmt.Fprintf(table, "\n%s ", release)
			for _, column := range columns {
				fmt.Fprintf(table, "\t%s", path.cell(hop, column))
			}
		}
	}
	fmt.Fprint(table, "\n\n")
	_ = table.Flush()
	for line := range strings.Lines(matrix.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// columns returns the steps that any path has, in the order in which they run.
func (r *Report) columns() []StepName {
	used := map[StepName]bool{}
	for _, path := range r.Paths {
		for _, step := range path.Steps {
			used[step.Name] = true
		}
	}
	order := []StepName{
		Cluster, Setup,
		Before, Install, CRDCheck, Upgrade, Ready, StaleCRDs, Intact, After, Samples, Checks, Steady,
		DeleteSamples, Uninstall, CleanUp,
	}
	return slices.DeleteFunc(order, func(name StepName) bool { return !used[name] })
}

func (p *Path) cell(hop int, name StepName) string {
	cell := ""
	for _, step := range p.Steps {
		if step.Hop != hop || step.Name != name {
			continue
		}
		switch step.Status {
		case Failed:
			return "FAIL"
		case Skipped:
			return "-"
		default:
			cell = "ok"
		}
	}
	return cell
}
