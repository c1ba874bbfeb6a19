package crd

import (
	"math"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"k8s.io/utils/ptr"
)

// maxExact is the magnitude below which a float64 holds every integer.
const maxExact = 1 << 53

// A span is the range that a number in a rule lies in.
type span struct {
	upper, lower bound
	integer      bool
}

func between(least, most float64) span {
	return span{upper: bound{limit: most}, lower: bound{limit: -least}}
}

func point(value float64) span { return between(value, value) }

// below tells whether every number of s is less than every number of other.
func (s span) below(other span) bool {
	if s.upper.limit == -other.lower.limit {
		return s.upper.exclusive || other.lower.exclusive
	}
	return s.upper.limit < -other.lower.limit
}

func (s span) isPoint() bool { return s.upper.limit == -s.lower.limit }

func (s span) isExact() bool {
	return s.integer && s.upper.limit < maxExact && s.lower.limit < maxExact
}

// within narrows s to the numbers that are also in other.
func (s span) within(other span) span {
	if other.upper.tighterThan(s.upper) {
		s.upper = other.upper
	}
	if other.lower.tighterThan(s.lower) {
		s.lower = other.lower
	}
	if s.integer {
		s.upper = s.upper.forIntegers()
		s.lower = s.lower.forIntegers()
	}
	return s
}

// compareNumbers decides an == or a <.
func (p prover) compareNumbers(t *term) (value, ok bool) {
	left, leftOK := p.span(t.args[0])
	right, rightOK := p.span(t.args[1])
	switch {
	case !leftOK || !rightOK:
		return false, false
	case t.op == operators.Less && left.below(right):
		return true, true
	case t.op == operators.Less:
		return false, -left.lower.limit >= right.upper.limit
	case left.below(right) || right.below(left):
		return false, true
	}
	return true, left.isPoint() && right.isPoint()
}

// span returns the range of t, if t is sure to be a number.
func (p prover) span(t *term) (s span, ok bool) {
	t = p.withoutZeros(t)
	s, ok = p.ownSpan(t)
	if !ok {
		s = between(math.Inf(-1), math.Inf(1))
		s.integer = t.op == overloads.Size
	}
	for _, f := range p.known {
		if limits, compares := f.limitsOn(t); compares {
			s = s.within(limits)
			ok = true
		}
	}
	return s, ok
}

// withoutZeros drops from a sum what adds nothing, as the count of a new field does.
func (p prover) withoutZeros(t *term) *term {
	if t.op != operators.Add {
		return t
	}
	left, right := p.withoutZeros(t.args[0]), p.withoutZeros(t.args[1])
	isZero := func(addend *term) bool {
		if addend.op != operators.Conditional {
			return false
		}
		branch := p.branchOf(addend)
		return branch != nil && branch.literal == types.IntZero
	}
	switch {
	case isZero(right):
		return left
	case isZero(left):
		return right
	}
	return call(operators.Add, left, right)
}

// limitsOn returns what a comparison with a constant says of t.
func (f fact) limitsOn(t *term) (limits span, compares bool) {
	if f.op != operators.Less && f.op != operators.Equals {
		return span{}, false
	}
	isLeft := f.args[0].key == t.key
	other := f.args[0]
	if isLeft {
		other = f.args[1]
	} else if f.args[1].key != t.key {
		return span{}, false
	}
	limits, ok := constantSpan(other)
	if !ok || f.op == operators.Equals {
		return limits, ok && f.value
	}
	open := bound{limit: math.Inf(1)}
	isCapped := isLeft == f.value
	if isCapped {
		return span{upper: bound{limits.upper.limit, f.value}, lower: open}, true
	}
	return span{upper: open, lower: bound{limits.lower.limit, f.value}}, true
}

func constantSpan(t *term) (span, bool) {
	switch value := t.literal.(type) {
	case types.Int:
		s := point(float64(value))
		s.integer = true
		return s, s.isExact()
	case types.Double:
		return point(float64(value)), math.Abs(float64(value)) < maxExact
	}
	return span{}, false
}

// ownSpan returns the range that the form of t and the old schema give it.
func (p prover) ownSpan(t *term) (span, bool) {
	switch {
	case t.op == opLiteral:
		return constantSpan(t)
	case t.op == overloads.Size && len(t.args) == 1:
		return p.sizeSpan(t.args[0])
	case t.op == operators.Conditional:
		return p.conditionalSpan(t)
	case t.op == operators.Add:
		left, leftOK := p.span(t.args[0])
		right, rightOK := p.span(t.args[1])
		sum := between(-left.lower.limit-right.lower.limit, left.upper.limit+right.upper.limit)
		sum.integer = true
		return sum, leftOK && rightOK && left.isExact() && right.isExact() && sum.isExact()
	}
	n := p.place(t)
	if n == nil || (n.before.Type != "integer" && n.before.Type != "number") {
		return span{}, false
	}
	upper, lower := n.oldBounds()
	return span{upper: upper, lower: lower, integer: n.before.Type == "integer"}, true
}

func (p prover) conditionalSpan(t *term) (span, bool) {
	if branch := p.branchOf(t); branch != nil {
		return p.span(branch)
	}
	test := p.openTest(t.args[0])
	if test == nil {
		return span{}, false
	}
	a, aOK := p.assuming(test, true).conditionalSpan(t)
	b, bOK := p.assuming(test, false).conditionalSpan(t)
	either := between(-max(a.lower.limit, b.lower.limit), max(a.upper.limit, b.upper.limit))
	either.integer = a.integer && b.integer
	return either, aOK && bOK
}

func (p prover) sizeSpan(t *term) (span, bool) {
	var least, most *int64
	switch n := p.place(t); {
	case t.op == operators.Filter && len(t.args) == 3:
		keepsNothing := p.place(t.args[0]) != nil && p.inside(t).proves(t.args[2], false)
		if !keepsNothing {
			return span{}, false
		}
		most = new(int64(0))
	case n == nil:
		return span{}, false
	case n.before.Type == "array":
		least, most = n.before.MinItems, n.before.MaxItems
	case n.before.Type == "string" && n.before.Format == "" && n.after.Format == "":
		least, most = n.before.MinLength, n.before.MaxLength
	case valuesOf(n.before) != nil:
		most = n.before.MaxProperties
	default:
		return span{}, false
	}
	s := between(float64(ptr.Deref(least, 0)), float64(ptr.Deref(most, math.MaxInt64)))
	s.integer = true
	return s, true
}
