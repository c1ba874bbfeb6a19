package crd

import (
	"bytes"
	"strings"
)

const defaultConflicts = "default added, which a constraint on an enclosing value may reject"

func (r *report) defaults(n *node) {
	before, after := n.before.Default, n.after.Default
	if before == after || before != nil && after != nil && bytes.Equal(before.Raw, after.Raw) {
		return
	}
	switch was, is := canonical(before), canonical(after); {
	case was == is:
	case before == nil && n.defaultMayInvalidate():
		r.add(Breaking, "default", n.path(), defaultConflicts, was, is)
	case before == nil:
		r.add(Warning, "default", n.path(), "default added, which existing objects will take", was, is)
	case after == nil:
		r.add(Breaking, "default", n.path(), "default removed", was, is)
	case strings.HasPrefix(n.path()+".", "status.") && !n.defaultMayInvalidate():
		// No manifest relies on it, since only controllers write the status.
		r.add(Warning, "default", n.path(), "default changed", was, is)
	default:
		r.add(Breaking, "default", n.path(), "default changed", was, is)
	}
}

// defaultMayInvalidate tells whether filling in this field can make a valid
// object invalid, because something around it depends on the field's absence.
func (n *node) defaultMayInvalidate() bool {
	if n.parent == nil {
		return false
	}
	if limit := n.parent.after.MaxProperties; limit != nil {
		if preserves(n.parent.after) || int64(len(n.parent.after.Properties)) > *limit {
			return true
		}
	}
	for p := n.parent; p != nil; p = p.parent {
		s := p.after
		if len(s.Enum) > 0 || listTypeOf(s) == "set" && n.before != nil {
			return true
		}
		for _, branch := range branchesOf(s) {
			if mentions(&branch, n.name) {
				return true
			}
		}
		// A rule that is itself new gets a finding of its own.
		for _, rule := range s.XValidations {
			if n.before != nil && strings.Contains(rule.Rule, "."+celName(n.name)) {
				return true
			}
		}
	}
	return false
}
