package crd

import (
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/operator/crd/internal/regexpdiff"
)

func (r *report) pattern(n *node) {
	was, is := n.before.Pattern, n.after.Pattern
	if is == "" || is == was {
		return
	}
	verb := "changed"
	switch example, found, err := regexpdiff.Example(was, is); {
	case errors.Is(err, regexpdiff.ErrTooComplex):
	case err != nil:
		r.add(Breaking, "pattern", n.path(), "pattern is not valid: "+err.Error(), was, is)
		return
	case !found:
		return
	default:
		verb = fmt.Sprintf("no longer matches %q", example)
	}
	r.tightened(n, "pattern", verb, was, is)
}
