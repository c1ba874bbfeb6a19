package crd

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kreg-dev/kreg/internal/base/brief"
)

// Severity says how much a finding matters.
type Severity string

const (
	// Breaking means that an object or a client that worked before can be
	// rejected, lose data or change its meaning.
	Breaking Severity = "breaking"
	// Warning means that behaviour changes in a way that deserves a look.
	Warning Severity = "warning"
)

// A Finding is one consequence of an upgrade.
type Finding struct {
	Severity Severity `json:"severity"`
	// Check names the kind of change, such as "field-removed" or "maximum".
	Check string `json:"check"`
	// CRD is the name of the definition, such as "widgets.example.com".
	CRD string `json:"crd"`
	// Version is empty when the finding is about the whole CRD.
	Version string `json:"version,omitempty"`
	// SourceVersion is set when the finding is about objects of that other version,
	// which reach Version with no conversion webhook.
	SourceVersion string `json:"sourceVersion,omitempty"`
	// Object is NAME or NAMESPACE/NAME, in the findings of [CheckObjects].
	Object string `json:"object,omitempty"`
	// Path is the field, such as "spec.ports[*].name". The values of a map
	// are "*", and the object as a whole is ".".
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
	// Old and New are the setting before and after, or empty where there is none.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// From and To are the names of the two releases.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// String returns the finding as one line, without the names of the releases.
// Fields that are empty are left out.
func (f Finding) String() string {
	var change, check string
	if f.Old != "" || f.New != "" {
		change = cmp.Or(f.Old, "(none)") + " -> " + cmp.Or(f.New, "(none)")
	}
	if f.Check != "" {
		check = "[" + f.Check + "]"
	}
	place := joinPresent(" ", f.CRD, f.Version, f.Object, f.Path)
	text := joinPresent(": ", string(f.Severity), place, f.Message, change)
	return escapeControls(joinPresent(" ", text, check))
}

func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// escapeControls keeps a line break or a terminal escape in a schema from
// acting as one.
func escapeControls(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// A report collects findings that share the fields of base.
type report struct {
	base     Finding
	findings []Finding
	patterns patternVerdicts
}

func (r *report) add(severity Severity, check, path, message, before, after string) {
	f := r.base
	f.Severity = severity
	f.Check = check
	f.Path = path
	f.Message = message
	f.Old = before
	f.New = after
	r.findings = append(r.findings, f)
}

func list(values []string) string { return brief.List(values, 12) }

// missing returns the members of want that are not in have.
func missing(want, have []string) []string {
	if len(want) == 0 {
		return nil
	}
	present := make(map[string]bool, len(have))
	for _, v := range have {
		present[v] = true
	}
	var gone []string
	for _, v := range want {
		if !present[v] {
			gone = append(gone, v)
		}
	}
	return gone
}
