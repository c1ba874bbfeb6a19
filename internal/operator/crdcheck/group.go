package crdcheck

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/operator/crd"
)

const (
	// mostUngrouped is how many findings are still easier to read a line each.
	mostUngrouped = 10
	// screenLines is what the findings of one upgrade should fit in.
	screenLines = 40
)

// A group is findings with one cause, which is a finding with no place.
type group struct {
	cause    Finding
	findings []Finding
}

// byChange gives findings one cause if they are the same change, wherever it was made.
func byChange(f Finding) Finding {
	cause := byCheck(f)
	if f.SourceVersion != "" {
		return cause
	}
	cause.Message = f.Message
	if f.Check == "cel-rule" || f.Check == "pattern" {
		cause.Old = f.Old
		cause.New = f.New
	}
	return cause
}

// byCheck gives findings one cause if they are of the same kind. All that is
// lost between two versions has a single cure.
func byCheck(f Finding) Finding {
	cause := Finding{Finding: crd.Finding{Severity: f.Severity, Check: f.Check}, Accepted: f.Accepted}
	if f.SourceVersion != "" {
		cause.Check = ""
		cause.Message = fmt.Sprintf("%s differs from %s, and there is no conversion webhook", f.Version, f.SourceVersion)
	}
	return cause
}

// groupBy returns breaking groups first, then warnings, then what is accepted.
func groupBy(findings []Finding, causeOf func(Finding) Finding) []group {
	var groups []group
	positions := map[Finding]int{}
	for _, f := range findings {
		cause := causeOf(f)
		if _, seen := positions[cause]; !seen {
			positions[cause] = len(groups)
			groups = append(groups, group{cause: cause})
		}
		g := &groups[positions[cause]]
		g.findings = append(g.findings, f)
	}
	slices.SortStableFunc(groups, func(a, b group) int {
		return cmp.Or(cmp.Compare(a.cause.Accepted, b.cause.Accepted), cmp.Compare(a.cause.Severity, b.cause.Severity))
	})
	return groups
}

// writeGroups gives each cause a count, and as many of its places as the screen has room for.
func writeGroups(w io.Writer, findings []Finding) {
	groups := groupBy(findings, byChange)
	if linesOf(groups, 1) > screenLines {
		groups = groupBy(findings, byCheck)
	}
	places := 1
	for places < mostUngrouped && linesOf(groups, places+1) <= screenLines {
		places++
	}
	for _, g := range groups {
		g.write(w, places)
	}
}

func linesOf(groups []group, places int) int {
	lines := 0
	for _, g := range groups {
		lines += min(len(g.findings), places)
		if len(g.findings) > 1 {
			lines++
		}
	}
	return lines
}

func (g group) write(w io.Writer, places int) {
	if len(g.findings) == 1 {
		fmt.Fprintln(w, g.findings[0].line())
		return
	}
	heading := g.cause
	heading.Message = fmt.Sprintf("%d findings", len(g.findings))
	if g.cause.Message != "" {
		heading.Message += ": " + g.cause.Message
	}
	fmt.Fprintln(w, heading.line())

	shown := g.findings[:min(places, len(g.findings))]
	for i, f := range shown {
		line := g.detail(f)
		if rest := len(g.findings) - len(shown); rest > 0 && i == len(shown)-1 {
			line += fmt.Sprintf(" (and %d more)", rest)
		}
		fmt.Fprintln(w, " ", line)
	}
}

// detail returns what a finding says beyond its cause.
func (g group) detail(f Finding) string {
	rest := f.Finding
	rest.Severity = ""
	rest.Message = strings.TrimPrefix(rest.Message, "from "+f.SourceVersion+", with no conversion webhook: ")
	if rest.Message == g.cause.Message {
		rest.Message = ""
	}
	if rest.Check == g.cause.Check {
		rest.Check = ""
	}
	if g.cause.New != "" {
		rest.Old = ""
		rest.New = ""
	}
	return rest.String()
}
