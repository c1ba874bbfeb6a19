package crdcheck

import (
	"fmt"
	"io"
	"strings"
)

// WriteText writes a line for each finding. In a chain, each upgrade's findings
// follow a heading.
func (r *Result) WriteText(w io.Writer) {
	var heading string
	for _, f := range r.Findings {
		upgrade := f.From + " -> " + f.To
		if upgrade != heading && len(r.releases) > 2 {
			heading = upgrade
			fmt.Fprintln(w, "#", heading)
		}
		fmt.Fprintln(w, f.line())
	}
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
