package crd

import (
	"math"
	"strconv"

	"k8s.io/utils/ptr"
)

// sizeBounds compares a pair of keywords such as minItems and maxItems.
func (r *report) sizeBounds(n *node, of string, oldMin, newMin, oldMax, newMax *int64) {
	text := func(limit *int64) string {
		if limit == nil {
			return ""
		}
		return strconv.FormatInt(*limit, 10)
	}
	least := ptr.Deref(oldMin, 0)
	if of == "Properties" {
		least = max(least, int64(len(n.before.Required)))
	}
	if newMin != nil && *newMin > least {
		r.tightened(n, "min"+of, "raised", text(oldMin), text(newMin))
	}
	if newMax != nil && *newMax < ptr.Deref(oldMax, math.MaxInt64) {
		r.tightened(n, "max"+of, "lowered", text(oldMax), text(newMax))
	}
}

// tightened reports a keyword that now rejects more, as added if it had no value before.
func (r *report) tightened(n *node, keyword, verb, before, after string) {
	if before == "" {
		verb = "added"
	}
	r.add(Breaking, keyword, n.path(), keyword+" "+verb, before, after)
}

// A bound is an upper limit on a number. A minimum is held as the upper limit
// on the number's negation.
type bound struct {
	limit     float64
	exclusive bool
}

// boundsOf returns the bounds that s puts on a number and on its negation.
func boundsOf(s *schema, integer bool) (upper, lower bound) {
	upper = bound{ptr.Deref(s.Maximum, math.Inf(1)), s.Maximum != nil && s.ExclusiveMaximum}
	lower = bound{-ptr.Deref(s.Minimum, math.Inf(-1)), s.Minimum != nil && s.ExclusiveMinimum}
	if integer {
		return upper.forIntegers(), lower.forIntegers()
	}
	return upper, lower
}

func (b bound) forIntegers() bound {
	if b.exclusive {
		return bound{limit: math.Ceil(b.limit) - 1}
	}
	return bound{limit: math.Floor(b.limit)}
}

func (b bound) tighterThan(other bound) bool {
	if b.limit == other.limit {
		return b.exclusive && !other.exclusive
	}
	return b.limit < other.limit
}

// oldBounds returns the range of the numbers that were valid before.
func (n *node) oldBounds() (upper, lower bound) {
	upper, lower = boundsOf(n.before, !mayBe(n.before, "number"))
	if n.before.Type == "integer" && n.before.Format == "int32" {
		upper.limit = min(upper.limit, math.MaxInt32)
		lower.limit = min(lower.limit, -math.MinInt32)
	}
	return upper, lower
}

func (r *report) numberBounds(n *node) {
	oldUpper, oldLower := n.oldBounds()
	upper, lower := boundsOf(n.after, !mayBe(n.before, "number"))
	if lower.tighterThan(oldLower) {
		r.tightened(n, "minimum", "raised", describeMinimum(n.before), describeMinimum(n.after))
	}
	if upper.tighterThan(oldUpper) {
		r.tightened(n, "maximum", "lowered", describeMaximum(n.before), describeMaximum(n.after))
	}
}

func describeMinimum(s *schema) string { return describeLimit(s.Minimum, s.ExclusiveMinimum) }

func describeMaximum(s *schema) string { return describeLimit(s.Maximum, s.ExclusiveMaximum) }

func describeLimit(limit *float64, exclusive bool) string {
	if limit != nil && exclusive {
		return number(limit) + " (exclusive)"
	}
	return number(limit)
}

func (r *report) multipleOf(n *node) {
	step, newStep := n.before.MultipleOf, n.after.MultipleOf
	if step == nil && !mayBe(n.before, "number") {
		step = new(1.0)
	}
	if newStep != nil && (step == nil || math.Mod(*step, *newStep) != 0) {
		r.tightened(n, "multipleOf", "changed", number(n.before.MultipleOf), number(newStep))
	}
}

func number(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', -1, 64)
}
