package crd

import (
	"reflect"
	"slices"
)

// logic compares allOf, anyOf, oneOf and not. A change is safe only where the
// old schema can be shown to imply the new keyword.
func (r *report) logic(n *node) {
	was, is := n.before, n.after
	report := func(keyword string, before, after []schema) {
		r.tightened(n, keyword, "changed", describeBranches(before), describeBranches(after))
	}
	if slices.ContainsFunc(is.AllOf, func(b schema) bool { return !n.guarantees(&b) }) {
		report("allOf", was.AllOf, is.AllOf)
	}
	if len(is.AnyOf) > 0 && !n.guaranteesAny(is.AnyOf) {
		report("anyOf", was.AnyOf, is.AnyOf)
	}
	if len(is.OneOf) > 0 && !n.keepsOneOf() {
		report("oneOf", was.OneOf, is.OneOf)
	}
	if is.Not != nil && !n.keepsNot() {
		report("not", optional(was.Not), optional(is.Not))
	}
}

// guarantees tells whether every old value meets branch.
func (n *node) guarantees(branch *schema) bool {
	if implies(n.before, branch) {
		return true
	}
	return slices.ContainsFunc(n.before.AllOf, func(b schema) bool { return implies(&b, branch) })
}

// guaranteesAny tells whether every old value meets one of branches.
func (n *node) guaranteesAny(branches []schema) bool {
	if typeOf(n.before) == intOrString && reflect.DeepEqual(branches, []schema{{Type: "integer"}, {Type: "string"}}) {
		return true
	}
	unmatched := func(old schema) bool {
		return !slices.ContainsFunc(branches, func(b schema) bool { return implies(&old, &b) })
	}
	for _, cases := range [][]schema{n.before.AnyOf, n.before.OneOf} {
		if len(cases) > 0 && !slices.ContainsFunc(cases, unmatched) {
			return true
		}
	}
	return slices.ContainsFunc(branches, func(b schema) bool { return n.guarantees(&b) })
}

// keepsOneOf tells whether the branches are the old ones, in any order, plus
// some that no old value can meet.
func (n *node) keepsOneOf() bool {
	rest := slices.Clone(n.after.OneOf)
	for _, old := range n.before.OneOf {
		i := slices.IndexFunc(rest, func(b schema) bool { return implies(&old, &b) && implies(&b, &old) })
		if i < 0 {
			return false
		}
		rest = slices.Delete(rest, i, i+1)
	}
	rest = slices.DeleteFunc(rest, func(b schema) bool { return n.rulesOut(&b) })
	if len(n.before.OneOf) == 0 {
		return len(rest) == 1 && n.guarantees(&rest[0])
	}
	return len(rest) == 0
}

// keepsNot tells whether no old value meets the schema under the new not.
func (n *node) keepsNot() bool {
	if n.rulesOut(n.after.Not) {
		return true
	}
	return n.before.Not != nil && implies(n.after.Not, n.before.Not)
}

// rulesOut tells whether branch needs a field that no old value has.
func (n *node) rulesOut(branch *schema) bool {
	return n.before.Type == "object" && slices.ContainsFunc(branch.Required, n.isNew)
}

// implies tells whether every value that meets a is known to meet the branch b.
func implies(a, b *schema) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	var r report
	r.constraints(&node{before: a, after: b})
	if len(r.findings) > 0 || !covers(typeOf(b), typeOf(a)) {
		return false
	}
	for name, field := range b.Properties {
		if known := a.Properties[name]; !implies(&known, &field) {
			return false
		}
	}
	return b.Items == nil || implies(itemsOf(a), itemsOf(b))
}

func optional(s *schema) []schema {
	if s == nil {
		return nil
	}
	return []schema{*s}
}

func branchesOf(s *schema) []schema {
	return slices.Concat(s.AllOf, s.AnyOf, s.OneOf, optional(s.Not))
}

// mentions tells whether a branch may depend on a field of that name, at any depth.
func mentions(s *schema, name string) bool {
	_, named := s.Properties[name]
	countsFields := s.MaxProperties != nil || s.MinProperties != nil
	if named || countsFields || slices.Contains(s.Required, name) {
		return true
	}
	inner := branchesOf(s)
	for _, field := range s.Properties {
		inner = append(inner, field)
	}
	if s.Items != nil {
		inner = append(inner, *itemsOf(s))
	}
	return slices.ContainsFunc(inner, func(b schema) bool { return mentions(&b, name) })
}
