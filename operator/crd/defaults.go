package crd

import (
	"bytes"
	"slices"
	"strings"
)

const defaultConflicts = "default added, which a constraint on an enclosing value may reject"

func (r *report) defaults(n *node) {
	before, after := n.before.Default, n.after.Default
	if before != nil && after != nil && bytes.Equal(before.Raw, after.Raw) {
		return
	}
	was, is := canonical(before), canonical(after)
	switch {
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
	for outer := n.parent; outer != nil; outer = outer.parent {
		if n.mattersTo(outer.after) {
			return true
		}
	}
	return false
}

// mattersTo tells whether a constraint of an enclosing schema may look at this field.
func (n *node) mattersTo(outer *schema) bool {
	inBranch := func(branch schema) bool { return mentions(&branch, n.name) }
	if len(outer.Enum) > 0 || slices.ContainsFunc(branchesOf(outer), inBranch) {
		return true
	}
	// A new field makes no two items equal, and a rule about it gets a finding of its own.
	if n.before == nil {
		return false
	}
	inRule := func(v rule) bool { return strings.Contains(v.Rule, "."+celName(n.name)) }
	return listTypeOf(outer) == "set" || slices.ContainsFunc(outer.XValidations, inRule)
}
