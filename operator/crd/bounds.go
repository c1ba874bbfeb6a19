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
	return b.limit < other.limit || b.limit == other.limit && b.exclusive && !other.exclusive
}

// oldBounds returns the range of the numbers that were valid before.
func (n *node) oldBounds() (upper, lower bound) {
	upper, lower = boundsOf(n.before, !mayBe(n.before, "number"))
	if n.before.Type == "integer" && n.before.Format == "int32" {
		upper.limit, lower.limit = min(upper.limit, math.MaxInt32), min(lower.limit, -math.MinInt32)
	}
	return upper, lower
}

func (r *report) numberBounds(n *node) {
	text := func(limit *float64, exclusive bool) string {
		if limit != nil && exclusive {
			return number(limit) + " (exclusive)"
		}
		return number(limit)
	}
	was, is := n.before, n.after
	oldUpper, oldLower := n.oldBounds()
	upper, lower := boundsOf(is, !mayBe(was, "number"))
	if lower.tighterThan(oldLower) {
		r.tightened(n, "minimum", "raised", text(was.Minimum, was.ExclusiveMinimum), text(is.Minimum, is.ExclusiveMinimum))
	}
	if upper.tighterThan(oldUpper) {
		r.tightened(n, "maximum", "lowered", text(was.Maximum, was.ExclusiveMaximum), text(is.Maximum, is.ExclusiveMaximum))
	}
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
