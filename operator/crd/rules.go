package crd

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/utils/ptr"
)

type rule = apiextensionsv1.ValidationRule

// rules reports each CEL rule that may reject a value which the old rules took.
func (r *report) rules(n *node) {
	added := rulesNotIn(n.after.XValidations, n.before.XValidations)
	added = slices.DeleteFunc(added, n.meets)
	if len(added) == 0 {
		return
	}
	if gone := rulesNotIn(n.before.XValidations, n.after.XValidations); len(gone) == 1 && len(added) == 1 {
		r.add(Breaking, "cel-rule", n.path(), "CEL rule changed", ruleText(gone[0]), ruleText(added[0]))
		return
	}
	for _, v := range added {
		r.add(Breaking, "cel-rule", n.path(), "CEL rule added", "", ruleText(v))
	}
}

func rulesNotIn(rules, others []rule) []rule {
	var rest []rule
	for _, v := range rules {
		isSame := func(other rule) bool { return other.Rule == v.Rule && optionalOldSelf(other) == optionalOldSelf(v) }
		if !slices.ContainsFunc(others, isSame) {
			rest = append(rest, v)
		}
	}
	return rest
}

func optionalOldSelf(v rule) bool { return ptr.Deref(v.OptionalOldSelf, false) }

func ruleText(v rule) string {
	lines := strings.Split(strings.TrimSpace(v.Rule), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	if optionalOldSelf(v) {
		lines = append(lines, "(optionalOldSelf)")
	}
	return strings.Join(lines, " ")
}

// meets tells whether every old value is known to meet a rule.
func (n *node) meets(v rule) bool {
	p := prover{node: n}
	for _, old := range n.before.XValidations {
		if !runsWhenever(old, v) {
			continue
		}
		if e, ok := parseRule(old.Rule); ok {
			p.facts = append(p.facts, e)
		}
	}
	e, ok := parseRule(v.Rule)
	return ok && p.holds(e)
}

// runsWhenever tells whether old ran on every write that v runs on. A transition
// rule does not run on create, so it says nothing about other rules.
func runsWhenever(old, v rule) bool {
	if !isTransition(old) {
		return true
	}
	return isTransition(v) && optionalOldSelf(old) == optionalOldSelf(v)
}

func isTransition(v rule) bool { return strings.Contains(v.Rule, "oldSelf") }

// celName returns a field's name as a rule spells it.
func celName(field string) string {
	if escaped, ok := apiservercel.Escape(field); ok {
		return escaped
	}
	return field
}
