package crd

import (
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/operator/crd/internal/regexpdiff"
)

// patternVerdicts remembers what patternVerdict said of an old and a new pattern.
// One edit to a shared type, such as a quantity, shows in thousands of fields.
type patternVerdicts map[patternChange]string

type patternChange struct{ was, is string }

func (r *report) pattern(n *node) {
	was, is := n.before.Pattern, n.after.Pattern
	if is == "" || is == was {
		return
	}
	change := patternChange{was, is}
	verdict, known := r.patterns[change]
	if !known {
		verdict = patternVerdict(was, is)
	}
	if r.patterns != nil {
		r.patterns[change] = verdict
	}
	if verdict != "" {
		r.add(Breaking, "pattern", n.path(), "pattern "+verdict, was, is)
	}
}

// patternVerdict says what is wrong with a change of pattern, or "" if it is safe.
func patternVerdict(was, is string) string {
	example, found, err := regexpdiff.Example(was, is)
	switch {
	case err != nil && !errors.Is(err, regexpdiff.ErrTooComplex):
		return "is not valid: " + err.Error()
	case err == nil && !found:
		return ""
	case was == "":
		return "added"
	case found:
		return fmt.Sprintf("no longer matches %q", example)
	}
	return "changed"
}
