package crd

import (
	"slices"
	"strings"
)

// A node is one place in an object, with its schema before and after.
type node struct {
	before, after *schema
	parent        *node
	// name is the field's name, "[*]" for a list's items or "*" for a map's values.
	name string
}

func (n *node) child(name string, before, after *schema) *node {
	return &node{before: before, after: after, parent: n, name: name}
}

func (n *node) path() string {
	switch {
	case n.parent == nil:
		return "."
	case n.parent.parent == nil:
		return n.name
	case n.name == "[*]":
		return n.parent.path() + n.name
	}
	return n.parent.path() + "." + n.name
}

// isNew tells whether no existing object can have the named field, even once
// the new defaults are applied.
func (n *node) isNew(name string) bool {
	_, wasNamed := fieldsOf(n.before)[name]
	keptAnyName := preserves(n.before) || valuesOf(n.before) != nil
	hasDefault := n.after.Properties[name].Default != nil
	return !wasNamed && !keptAnyName && !hasDefault
}

// schemas compares the root schemas of two versions.
func (r *report) schemas(before, after *schema) {
	start := len(r.findings)
	r.walk(&node{before: before, after: after})
	slices.SortStableFunc(r.findings[start:], func(a, b Finding) int { return strings.Compare(a.Path, b.Path) })
}

// walk compares a node, and all that is below it.
func (r *report) walk(n *node) {
	if was, is := typeOf(n.before), typeOf(n.after); !covers(is, was) {
		r.add(Breaking, "type", n.path(), "type changed", was, is)
		return
	}
	if n.before.Nullable && !n.after.Nullable {
		r.add(Breaking, "nullable", n.path(), "null is no longer kept", "nullable", "not nullable")
	}
	r.constraints(n)
	r.rules(n)
	r.defaults(n)
	if mayBe(n.before, "object") {
		r.objectMarkers(n)
		r.fields(n)
		r.unnamedFields(n)
	}
	if mayBe(n.before, "array") {
		r.listType(n)
		if n.before.Items != nil || n.after.Items != nil {
			r.walk(n.child("[*]", itemsOf(n.before), itemsOf(n.after)))
		}
	}
}

// fields compares the fields that either schema names.
func (r *report) fields(n *node) {
	before, after := fieldsOf(n.before), fieldsOf(n.after)
	for name, was := range before {
		if is, named := after[name]; named {
			r.walk(n.child(name, &was, &is))
		} else {
			r.removedField(n.child(name, &was, valuesOf(n.after)))
		}
	}
	for name := range after {
		if _, existed := before[name]; !existed {
			is := after[name]
			r.addedField(n.child(name, valuesOf(n.before), &is))
		}
	}
}

// removedField looks at a field that the new schema does not name. Its after is
// nil unless the field has become an entry of a map.
func (r *report) removedField(n *node) {
	isResourceField := slices.Contains([]string{"apiVersion", "kind", "metadata"}, n.name)
	wasImplicit := n.parent.before.XEmbeddedResource && isResourceField
	switch {
	case n.after != nil:
		r.walk(n)
	case !preserves(n.parent.after):
		r.add(Breaking, "field-removed", n.path(), "field removed", typeOf(n.before), "")
	case n.before.Default != nil:
		n.after = anything()
		r.defaults(n)
	case !wasImplicit:
		const message = "field removed, though kept as an unknown field"
		r.add(Warning, "field-removed", n.path(), message, typeOf(n.before), "")
	}
}

// addedField looks at a field that the old schema did not name.
func (r *report) addedField(n *node) {
	if n.before != nil {
		r.walk(n)
		return
	}
	takesAnything := typeOf(n.after) == anyType && preserves(n.after) && n.after.Nullable
	if preserves(n.parent.before) && !takesAnything {
		r.add(Warning, "field-added", n.path(), "new field where any value was kept before", anyType, typeOf(n.after))
	}
	if n.after.Default != nil && n.defaultMayInvalidate() {
		r.add(Breaking, "default", n.path(), defaultConflicts, "", canonical(n.after.Default))
	}
}

// unnamedFields compares a map's values and the fate of unknown fields.
func (r *report) unnamedFields(n *node) {
	before, after := valuesOf(n.before), valuesOf(n.after)
	switch {
	case before != nil && after != nil:
		r.walk(n.child("*", before, after))
	case before != nil && !preserves(n.after):
		r.add(Breaking, "field-removed", n.child("*", nil, nil).path(), "map entries are no longer kept", typeOf(before), "")
	case before != nil && len(n.after.Properties) == 0:
		r.walk(n.child("*", before, anything()))
	case before != nil || !preserves(n.before):
		// The cases that follow are for an object that kept its unknown fields.
	case after != nil:
		r.walk(n.child("*", anything(), after))
	case !preserves(n.after) && !n.pruningReportedAbove():
		r.add(Breaking, "preserve-unknown-fields", n.path(), "unknown fields are now pruned", "true", "false")
	}
}

// pruningReportedAbove keeps a CRD that turns pruning on throughout from
// getting a finding for every object in it. An object with no named fields
// loses everything, so it always gets its own.
func (n *node) pruningReportedAbove() bool {
	if len(n.after.Properties) == 0 {
		return false
	}
	for p := n.parent; p != nil; p = p.parent {
		if typeOf(p.before) == "object" && valuesOf(p.before) == nil && valuesOf(p.after) == nil {
			return preserves(p.before) && !preserves(p.after)
		}
	}
	return false
}
