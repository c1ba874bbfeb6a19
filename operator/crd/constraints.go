package crd

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// constraints compares the OpenAPI keywords that restrict one value.
func (r *report) constraints(n *node) {
	r.enum(n)
	r.scalarConstraints(n)
	was, is := n.before, n.after
	if mayBe(was, "array") {
		r.sizeBounds(n, "Items", was.MinItems, is.MinItems, was.MaxItems, is.MaxItems)
		if is.UniqueItems && !was.UniqueItems {
			r.add(Breaking, "uniqueItems", n.path(), "duplicates are rejected", "false", "true")
		}
	}
	if mayBe(was, "object") {
		r.sizeBounds(n, "Properties", was.MinProperties, is.MinProperties, was.MaxProperties, is.MaxProperties)
		r.required(n)
	}
	r.logic(n)
}

// scalarConstraints reports nothing if every value of the old enum meets them all.
func (r *report) scalarConstraints(n *node) {
	start := len(r.findings)
	was, is := n.before, n.after
	if mayBe(was, "integer") {
		r.numberBounds(n)
		r.multipleOf(n)
	}
	if mayBe(was, "string") {
		r.sizeBounds(n, "Length", was.MinLength, is.MinLength, was.MaxLength, is.MaxLength)
		r.pattern(n)
	}
	r.format(n)
	if len(r.findings) > start && enumStillFits(n) {
		r.findings = r.findings[:start]
	}
}

func (r *report) required(n *node) {
	for _, name := range n.after.Required {
		if n.alwaysHas(name) {
			continue
		}
		path := n.child(name, nil, nil).path()
		if _, existed := n.before.Properties[name]; existed {
			r.add(Breaking, "required", path, "field is now required", "optional", "required")
		} else {
			r.add(Breaking, "required", path, "new field is required", "", "required")
		}
	}
}

// alwaysHas tells whether every old object has a field, once the new defaults are applied.
func (n *node) alwaysHas(name string) bool {
	if slices.Contains(n.before.Required, name) || n.after.Properties[name].Default != nil {
		return true
	}
	switch name {
	case "apiVersion", "kind":
		return n.before.XEmbeddedResource
	case "metadata":
		return n.before.XEmbeddedResource && n.parent == nil
	}
	return false
}

func (r *report) enum(n *node) {
	sameText := func(a, b apiextensionsv1.JSON) bool { return string(a.Raw) == string(b.Raw) }
	if len(n.after.Enum) == 0 || slices.EqualFunc(n.before.Enum, n.after.Enum, sameText) {
		return
	}
	before, after := enumOf(n.before), enumOf(n.after)
	if len(before) == 0 {
		r.add(Breaking, "enum", n.path(), "enum added", "", list(after))
		return
	}
	if gone := missing(before, after); len(gone) > 0 {
		r.add(Breaking, "enum", n.path(), fmt.Sprintf("enum value %s removed", list(gone)), list(before), list(after))
	}
}

func enumOf(s *schema) []string {
	values := make([]string, len(s.Enum))
	for i := range s.Enum {
		values[i] = canonical(&s.Enum[i])
	}
	return values
}

// hasExactEnum tells whether s lists all its values. The API server converts
// between types to match an enum, so that the number 0.5 passes for 0.
func hasExactEnum(s *schema) bool {
	return len(s.Enum) > 0 && (s.Type == "string" || s.Type == "integer")
}

// enumStillFits tells whether the old schema lists its values, and each of
// them meets the new bounds, pattern and format.
func enumStillFits(n *node) bool {
	if !hasExactEnum(n.before) {
		return false
	}
	after := *n.after
	after.Enum = nil
	validator, _, err := newValidator(&after)
	if err != nil {
		return false
	}
	for _, text := range enumOf(n.before) {
		var value any
		if err := utiljson.Unmarshal([]byte(text), &value); err != nil {
			return false
		}
		if !validator.Validate(value).IsValid() {
			return false
		}
	}
	return true
}

// compactJSON encodes a value that was decoded from JSON, and so cannot fail to encode.
func compactJSON(value any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(b.String(), "\n")
}
