package crdcheck

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// WriteText writes the findings: a line each if an upgrade has few, and otherwise
// grouped by cause. In a chain, each upgrade's findings follow a heading.
func (r *Result) WriteText(w io.Writer) { r.write(w, mostUngrouped) }

// WriteAll is like WriteText, but groups nothing.
func (r *Result) WriteAll(w io.Writer) { r.write(w, len(r.Findings)) }

// Grouped tells whether WriteText groups findings.
func (r *Result) Grouped() bool {
	return slices.ContainsFunc(r.byUpgrade(), func(findings []Finding) bool { return len(findings) > mostUngrouped })
}

func (r *Result) write(w io.Writer, mostLines int) {
	for _, findings := range r.byUpgrade() {
		if len(r.releases) > 2 {
			fmt.Fprintln(w, "#", findings[0].From, "->", findings[0].To)
		}
		if len(findings) > mostLines {
			writeGroups(w, findings)
			continue
		}
		for _, f := range findings {
			fmt.Fprintln(w, f.line())
		}
	}
}

func (r *Result) byUpgrade() [][]Finding {
	var upgrades [][]Finding
	for i, f := range r.Findings {
		if i == 0 || f.From != r.Findings[i-1].From || f.To != r.Findings[i-1].To {
			upgrades = append(upgrades, nil)
		}
		last := len(upgrades) - 1
		upgrades[last] = append(upgrades[last], f)
	}
	return upgrades
}

func (f Finding) line() string {
	if f.Accepted == "" {
		return f.String()
	}
	f.Severity = "accepted"
	return fmt.Sprintf("%s (%s)", f.String(), f.Accepted)
}

// Summary says in one line what was checked and found.
func (r *Result) Summary() string {
	checked := count(r.CRDs, "CRD")
	if r.Objects > 0 {
		checked += " and " + count(r.Objects, "object")
	}
	found := []string{count(r.Breaking, "breaking change"), count(r.Warnings, "warning")}
	if r.Accepted > 0 {
		found = append(found, fmt.Sprintf("%d accepted", r.Accepted))
	}
	return fmt.Sprintf("checked %s: %s", checked, strings.Join(found, ", "))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
