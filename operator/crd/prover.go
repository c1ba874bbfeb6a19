package crd

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// maxSteps bounds the work on one rule. Past it, nothing more is proved.
const maxSteps = 200_000

// A prover decides a rule for every value that was valid before an upgrade. It
// knows the old schema, and that the old rules held. A rule that fails, as by
// reading a field that is absent, is neither true nor false. When in doubt the
// prover proves nothing.
type prover struct {
	known facts
	// variables are the places that self, oldSelf and loop variables stand for.
	variables map[string]*node
	stepsLeft *int
}

// follows tells whether goal is true of every old value at n of which the given rules are.
func follows(n *node, given []*term, goal *term) bool {
	p := prover{variables: map[string]*node{"self": n, "oldSelf": n}, stepsLeft: new(maxSteps)}
	// Splitting all the rules at once would take exponential time, so those
	// that can hold in several ways are tried one by one.
	var choices []*term
	for _, old := range given {
		if cases := p.known.cases(old, true); len(cases) == 1 {
			p.known = cases[0]
		} else {
			choices = append(choices, old)
		}
	}
	if p.proves(goal, true) {
		return true
	}
	return slices.ContainsFunc(choices, func(old *term) bool { return p.implies(old, goal, true) })
}

func (p prover) assuming(t *term, value bool) prover {
	p.known = p.known.with(t, value)
	return p
}

// implies tells whether goal has a value whenever premise has it.
func (p prover) implies(premise, goal *term, value bool) bool {
	for _, known := range p.known.cases(premise, value) {
		p.known = known
		if !p.proves(goal, value) {
			return false
		}
	}
	return true
}

// proves tells whether t always has a value, trying both outcomes of the tests in it.
func (p prover) proves(t *term, want bool) bool {
	if value, ok := p.evaluate(t); ok {
		return value == want
	}
	test := p.openTest(t)
	return test != nil && p.assuming(test, true).proves(t, want) && p.assuming(test, false).proves(t, want)
}

// openTest returns a test in t that cannot fail and may go either way, or nil.
func (p prover) openTest(t *term) *term {
	if _, decided := p.evaluate(t); decided || *p.stepsLeft < 0 {
		return nil
	}
	if p.cannotFail(t) {
		return t
	}
	switch t.op {
	case operators.LogicalNot, operators.LogicalAnd, operators.LogicalOr, operators.Conditional, operators.Equals:
		for _, operand := range t.args {
			if test := p.openTest(operand); test != nil {
				return test
			}
		}
	}
	return nil
}

// cannotFail tells whether t is a single test that is always true or false.
func (p prover) cannotFail(t *term) bool {
	switch t.op {
	case operators.Has:
		return t.args[0].op == opField && p.place(t.args[0].args[0]) != nil
	case operators.Equals:
		return t.args[1].op == opLiteral && p.place(t.args[0]) != nil
	case operators.Less:
		_, leftIsNumber := p.span(t.args[0])
		_, rightIsNumber := p.span(t.args[1])
		return leftIsNumber && rightIsNumber
	}
	n := p.place(t)
	return n != nil && n.before.Type == "boolean"
}

// evaluate returns the value of a boolean term, if it is plain from what is known.
func (p prover) evaluate(t *term) (value, ok bool) {
	*p.stepsLeft--
	if *p.stepsLeft < 0 {
		return false, false
	}
	if t.op == operators.Has {
		return p.evaluateHas(t)
	}
	if value, ok := p.known.recall(t); ok {
		return value, true
	}
	switch t.op {
	case opLiteral:
		return t.literal == types.True, t.literal.Type() == types.BoolType
	case operators.LogicalNot:
		value, ok := p.evaluate(t.args[0])
		return !value, ok
	case operators.LogicalAnd, operators.LogicalOr:
		return p.evaluateJunction(t)
	case operators.Conditional:
		if branch := p.branchOf(t); branch != nil {
			return p.evaluate(branch)
		}
	case operators.Equals:
		return p.evaluateEquals(t)
	case operators.Less:
		return p.compareNumbers(t)
	case operators.All, operators.Exists, operators.ExistsOne:
		if isLoop(t.op, len(t.args)) {
			return p.evaluateLoop(t)
		}
	}
	return false, false
}

// evaluateJunction follows CEL, in which one side decides && or || even if the other fails.
func (p prover) evaluateJunction(t *term) (value, ok bool) {
	deciding := t.op == operators.LogicalOr
	bothKnown := true
	for _, side := range t.args {
		value, ok := p.evaluate(side)
		if ok && value == deciding {
			return deciding, true
		}
		bothKnown = bothKnown && ok
	}
	return !deciding, bothKnown
}

// branchOf returns the branch that a conditional takes, or nil if that is not known.
func (p prover) branchOf(t *term) *term {
	condition, ok := p.evaluate(t.args[0])
	switch {
	case !ok:
		return nil
	case condition:
		return t.args[1]
	}
	return t.args[2]
}

func (p prover) evaluateEquals(t *term) (value, ok bool) {
	left, leftKnown := p.evaluate(t.args[0])
	right, rightKnown := p.evaluate(t.args[1])
	if leftKnown && rightKnown {
		return left == right, true
	}
	if constant, ok := enumText(t.args[1]); ok {
		values, listed := p.values(t.args[0])
		possible := slices.Contains(values, constant)
		if listed && (!possible || len(values) == 1) {
			return possible, true
		}
	}
	return p.compareNumbers(t)
}

// evaluateLoop decides all, exists and exists_one from their bodies alone, or
// from a loop over the same items whose value is known.
func (p prover) evaluateLoop(t *term) (value, ok bool) {
	items, item, body := t.args[0], t.args[1], t.args[2]
	inside := p.inside(t)
	whenEmpty := t.op == operators.All
	if p.place(items) != nil && inside.proves(body, whenEmpty) {
		return whenEmpty, true
	}
	for _, f := range p.known {
		sameLoop := f.op == t.op && len(f.args) == 3 && f.args[0].key == items.key && f.args[1].key == item.key
		if !sameLoop || !inside.implies(f.args[2], body, f.value) {
			continue
		}
		// A count stays the same only if no item changes sides.
		if t.op != operators.ExistsOne || inside.implies(f.args[2], body, !f.value) {
			return f.value, true
		}
	}
	return false, false
}

// inside returns the prover for the body of a loop.
func (p prover) inside(loop *term) prover {
	item := p.place(loop.args[0]).items()
	p.variables = maps.Clone(p.variables)
	p.variables[loop.args[1].name] = item
	return p
}
