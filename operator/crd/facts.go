package crd

import (
	"slices"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
)

// maxCases is the most ways into which one rule is split.
const maxCases = 128

// A fact is that a term has a value, and so does not fail.
type fact struct {
	*term
	value bool
}

// facts hold together. Methods return a new list, and leave the receiver as it is.
type facts []fact

// recall returns the value that t is known to have.
func (known facts) recall(t *term) (value, ok bool) {
	for _, f := range known {
		if f.key == t.key {
			return f.value, true
		}
	}
	return false, false
}

// with adds one fact, and that the fields which it must have read exist.
func (known facts) with(t *term, value bool) facts {
	known = append(slices.Clip(known), fact{t, value})
	for _, field := range fieldsRead(t) {
		known = append(known, fact{call(operators.Has, field), true})
	}
	return known
}

// fieldsRead returns fields without which t fails.
func fieldsRead(t *term) []*term {
	var read, operands []*term
	switch t.op {
	case opField:
		operands = t.args
		if t.isPath() {
			read = append(read, t)
		}
	case operators.Has:
		operands = t.args[0].args
	case operators.Equals, operators.Less, operators.In, operators.Index, operators.Add, operators.Subtract,
		overloads.Size, overloads.Matches, overloads.StartsWith, overloads.EndsWith, overloads.Contains:
		operands = t.args
	}
	if isLoop(t.op, len(t.args)) {
		operands = t.args[:1]
	}
	for _, operand := range operands {
		read = append(read, fieldsRead(operand)...)
	}
	return read
}

// cases returns each way in which t can have a value, given what is known.
func (known facts) cases(t *term, value bool) []facts {
	if earlier, ok := known.recall(t); ok && earlier != value {
		return nil
	}
	known = known.with(t, value)
	var cases []facts
	switch t.op {
	case operators.LogicalNot:
		return known.cases(t.args[0], !value)
	case operators.LogicalAnd, operators.LogicalOr:
		needsBoth := value == (t.op == operators.LogicalAnd)
		cases = known.cases(t.args[0], value)
		if needsBoth {
			cases = refine(cases, t.args[1], value)
		} else {
			cases = append(cases, known.cases(t.args[1], value)...)
		}
	case operators.Conditional:
		then := refine(known.cases(t.args[0], true), t.args[1], value)
		otherwise := refine(known.cases(t.args[0], false), t.args[2], value)
		cases = append(then, otherwise...)
	case opLiteral:
		if constant, ok := t.literal.Value().(bool); ok && constant != value {
			return nil
		}
		return []facts{known}
	default:
		return []facts{known}
	}
	if len(cases) > maxCases {
		return []facts{known}
	}
	return cases
}

// refine splits each case further, unless that makes too many.
func refine(cases []facts, t *term, value bool) []facts {
	var refined []facts
	for _, known := range cases {
		refined = append(refined, known.cases(t, value)...)
		if len(refined) > maxCases {
			return cases
		}
	}
	return refined
}
