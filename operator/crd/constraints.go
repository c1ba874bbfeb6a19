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
	start := len(r.findings)
	if mayBe(n.before, "integer") {
		r.numberBounds(n)
		r.multipleOf(n)
	}
	if mayBe(n.before, "string") {
		r.sizeBounds(n, "Length", n.before.MinLength, n.after.MinLength, n.before.MaxLength, n.after.MaxLength)
		r.pattern(n)
	}
	r.format(n)
	if len(r.findings) > start && enumStillFits(n) {
		r.findings = r.findings[:start]
	}
	if mayBe(n.before, "array") {
		r.sizeBounds(n, "Items", n.before.MinItems, n.after.MinItems, n.before.MaxItems, n.after.MaxItems)
		if n.after.UniqueItems && !n.before.UniqueItems {
			r.add(Breaking, "uniqueItems", n.path(), "duplicates are rejected", "false", "true")
		}
	}
	if mayBe(n.before, "object") {
		r.sizeBounds(n, "Properties", n.before.MinProperties, n.after.MinProperties, n.before.MaxProperties, n.after.MaxProperties)
		r.required(n)
	}
	r.logic(n)
}

func (r *report) required(n *node) {
	for _, name := range n.after.Required {
		filledIn := n.after.Properties[name].Default != nil ||
			n.before.XEmbeddedResource && (name == "apiVersion" || name == "kind" || name == "metadata" && n.parent == nil)
		if filledIn || slices.Contains(n.before.Required, name) {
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

func (r *report) enum(n *node) {
	sameText := func(a, b apiextensionsv1.JSON) bool { return string(a.Raw) == string(b.Raw) }
	if len(n.after.Enum) == 0 || slices.EqualFunc(n.before.Enum, n.after.Enum, sameText) {
		return
	}
	before, after := enumOf(n.before), enumOf(n.after)
	if len(before) == 0 {
		r.add(Breaking, "enum", n.path(), "enum added", "", list(after))
	} else if gone := missing(before, after); len(gone) > 0 {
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

// enumStillFits tells whether the old schema lists its values, and each of
// them meets the new bounds, pattern and format.
func enumStillFits(n *node) bool {
	// The API server converts between types to match an enum, so that 0.5 passes for 0.
	if len(n.before.Enum) == 0 || n.before.Type != "string" && n.before.Type != "integer" {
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
		if utiljson.Unmarshal([]byte(text), &value) != nil || !validator.Validate(value).IsValid() {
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
