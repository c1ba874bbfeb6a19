package crd

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/utils/ptr"
)

type rule = apiextensionsv1.ValidationRule

// rules reports each CEL rule that may reject a value which the old rules took.
func (r *report) rules(n *node) {
	added := rulesNotIn(n.after.XValidations, n.before.XValidations)
	gone := rulesNotIn(n.before.XValidations, n.after.XValidations)
	originals := pairRules(gone, added)
	for i, v := range added {
		switch original, edited := originals[i]; {
		case n.meets(v):
		case edited:
			r.add(Breaking, "cel-rule", n.path(), "CEL rule changed", ruleText(original), ruleText(v))
		default:
			r.add(Breaking, "cel-rule", n.path(), "CEL rule added", "", ruleText(v))
		}
	}
}

// pairRules finds the rule that each added one is an edit of, by the index of
// the added one. The pairs that are most alike are made first.
func pairRules(gone, added []rule) map[int]rule {
	if len(gone) == 1 && len(added) == 1 {
		return map[int]rule{0: gone[0]}
	}
	type pair struct {
		gone, added int
		likeness    float64
	}
	var pairs []pair
	for i := range gone {
		for j := range added {
			pairs = append(pairs, pair{i, j, likeness(gone[i], added[j])})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.likeness, a.likeness) })

	originals := map[int]rule{}
	taken := map[int]bool{}
	for _, p := range pairs {
		_, paired := originals[p.added]
		if p.likeness >= 0.5 && !paired && !taken[p.gone] {
			originals[p.added] = gone[p.gone]
			taken[p.gone] = true
		}
	}
	return originals
}

// likeness is the share of their words that two rules have in common, plus one if their messages are the same.
func likeness(a, b rule) float64 {
	words := func(v rule) sets.Set[string] {
		return sets.New(strings.FieldsFunc(v.Rule, func(r rune) bool { return !unicode.IsLetter(r) })...)
	}
	inA, inB := words(a), words(b)
	share := float64(inA.Intersection(inB).Len()) / float64(max(1, inA.Union(inB).Len()))
	if message := a.Message + a.MessageExpression; message != "" && message == b.Message+b.MessageExpression {
		return 1 + share
	}
	return share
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
	var given []*term
	for _, old := range n.before.XValidations {
		if t := parseRule(old); t != nil && runsWhenever(old, v) {
			given = append(given, t)
		}
	}
	goal := parseRule(v)
	return goal != nil && follows(n, given, goal)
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
