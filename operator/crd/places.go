package crd

import (
	"slices"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

// place returns the node that a path such as self.a[0].b leads to, if a value
// that the old schema describes is sure to be there. Otherwise it returns nil.
func (p prover) place(t *term) *node {
	switch t.op {
	case opVariable:
		return p.variables[t.name]
	case opField:
		if present, ok := p.evaluate(call(operators.Has, t)); ok && present {
			return p.place(t.args[0]).field(fieldName(t))
		}
	case operators.Index:
		index, isIndex := t.args[1].literal.(types.Int)
		length, ok := p.span(call(overloads.Size, t.args[0]))
		if isIndex && index >= 0 && ok && point(float64(index)).below(length) {
			return p.place(t.args[0]).items()
		}
	}
	return nil
}

// fieldName undoes the escaping that a name has in a rule.
func fieldName(t *term) string {
	if name, ok := apiservercel.Unescape(t.name); ok {
		return name
	}
	return t.name
}

// field returns nil for a field whose value may not be one that the old schema took. n may be nil.
func (n *node) field(name string) *node {
	if n == nil {
		return nil
	}
	before, existed := n.before.Properties[name]
	after, exists := n.after.Properties[name]
	if !existed || !exists || canonical(before.Default) != canonical(after.Default) {
		return nil
	}
	return n.child(name, &before, &after)
}

// items returns nil unless n, which may be nil, is a list with no nulls.
func (n *node) items() *node {
	if n == nil || n.before.Type != "array" || itemsOf(n.before).Nullable {
		return nil
	}
	return n.child("[*]", itemsOf(n.before), itemsOf(n.after))
}

// evaluateHas asks the schemas before the old rules, which did not see the new defaults.
func (p prover) evaluateHas(t *term) (value, ok bool) {
	field := t.args[0]
	if field.op != opField {
		return false, false
	}
	name := fieldName(field)
	switch owner := p.place(field.args[0]); {
	case owner == nil:
	case owner.isNew(name):
		return false, true
	case owner.alwaysHas(name) && !owner.before.Properties[name].Nullable: // To a rule, null is absent.
		return true, true
	}
	return p.known.recall(t)
}

// values returns all that t may be, if it is sure to be one of a few strings or integers.
func (p prover) values(t *term) (values []string, listed bool) {
	if n := p.place(t); n != nil && hasExactEnum(n.before) {
		values = enumOf(n.before)
		listed = true
	}
	for _, f := range p.known {
		if f.op != operators.Equals || f.args[0].key != t.key {
			continue
		}
		constant, ok := enumText(f.args[1])
		switch {
		case !ok:
		case f.value:
			return []string{constant}, true
		default:
			values = slices.DeleteFunc(values, func(value string) bool { return value == constant })
		}
	}
	return values, listed
}

// enumText writes a string or an integer as enumOf would.
func enumText(t *term) (text string, ok bool) {
	switch t.literal.(type) {
	case types.String, types.Int:
		return compactJSON(t.literal.Value()), true
	}
	return "", false
}
