package crdv1

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

func makeRootStructural(root *schema, keepUnknown bool) {
	root.Type = "object"
	root.Nullable = false
	root.AdditionalProperties = nil
	makeStructural(root, keepUnknown)
	restrictObjectFields(root)

	// Of an object's metadata, a schema may constrain only the names.
	if metadata, ok := root.Properties["metadata"]; ok {
		names := map[string]schema{}
		for _, name := range []string{"name", "generateName"} {
			if property, ok := metadata.Properties[name]; ok {
				names[name] = property
			}
		}
		root.Properties["metadata"] = schema{Type: "object", Properties: names}
	}
}

// restrictObjectFields gives the fields that every object has their fixed types.
func restrictObjectFields(s *schema) {
	for name, fixed := range map[string]string{"apiVersion": "string", "kind": "string", "metadata": "object"} {
		if property, ok := s.Properties[name]; ok && property.Type != fixed {
			s.Properties[name] = schema{Type: fixed, Description: property.Description}
		}
	}
}

// makeStructural rewrites s so that every node has a type or takes anything.
// What a structural schema cannot say is dropped, which only loosens it.
func makeStructural(s *schema, keepUnknown bool) {
	if s.Type == "" && (isIntOrString(s.AnyOf) || isIntOrString(s.OneOf)) {
		s.XIntOrString = true
		s.OneOf = nil
		s.AnyOf = []schema{{Type: "integer"}, {Type: "string"}}
	}
	if s.XIntOrString {
		s.Type = ""
		return
	}
	if s.Type == "" {
		s.Type = impliedType(s)
	}
	// v1 prunes at every level, whereas v1beta1 had one switch for the whole object.
	isMap := s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil
	keptUnknownFields := keepUnknown && s.Type == "object" && !isMap
	if s.Type == "" || keptUnknownFields {
		s.XPreserveUnknownFields = new(true)
		s.AdditionalProperties = nil
	}
	if s.Type == "array" && (s.Items == nil || s.Items.Schema == nil) {
		s.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &schema{}}
	}

	for name, property := range s.Properties {
		makeStructural(&property, keepUnknown)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		makeStructural(s.Items.Schema, keepUnknown)
	}
	if isMap {
		makeStructural(s.AdditionalProperties.Schema, keepUnknown)
	}
	if s.XEmbeddedResource {
		restrictObjectFields(s)
	}
	dropShapingAlternatives(s)
}

// impliedType returns the type that a schema's other keywords are about, or "".
func impliedType(s *schema) string {
	switch {
	case len(s.Properties) > 0 || s.AdditionalProperties != nil || s.XEmbeddedResource:
		return "object"
	case s.Items != nil:
		return "array"
	}
	return ""
}

func isIntOrString(choices []schema) bool {
	offers := func(name string) bool {
		return slices.ContainsFunc(choices, func(choice schema) bool { return choice.Type == name })
	}
	return len(choices) == 2 && offers("integer") && offers("string")
}

// dropShapingAlternatives removes the anyOf, oneOf, allOf and not that do more
// than check values. Removing just the offending keywords could make every
// branch of a oneOf match, and so refuse all objects.
func dropShapingAlternatives(s *schema) {
	shapes := func(branch schema) bool { return !onlyChecks(branch, s) }
	s.AllOf = slices.DeleteFunc(s.AllOf, shapes)
	if slices.ContainsFunc(s.AnyOf, shapes) {
		s.AnyOf = nil
	}
	if slices.ContainsFunc(s.OneOf, shapes) {
		s.OneOf = nil
	}
	if s.Not != nil && shapes(*s.Not) {
		s.Not = nil
	}
}

// onlyChecks reports whether branch constrains nothing but the values of
// fields that outer declares.
func onlyChecks(branch schema, outer *schema) bool {
	if branch.Type != "" || branch.Description != "" || branch.Title != "" || branch.Default != nil ||
		branch.Nullable || branch.AdditionalProperties != nil ||
		branch.XPreserveUnknownFields != nil || branch.XEmbeddedResource || branch.XIntOrString {
		return false
	}
	for name, property := range branch.Properties {
		declared, ok := outer.Properties[name]
		if !ok || name == "metadata" || !onlyChecks(property, &declared) {
			return false
		}
	}
	if items := branch.Items; items != nil {
		declared := outer.Items != nil && outer.Items.Schema != nil
		if items.Schema == nil || !declared || !onlyChecks(*items.Schema, outer.Items.Schema) {
			return false
		}
	}
	nested := slices.Concat(branch.AllOf, branch.AnyOf, branch.OneOf)
	if branch.Not != nil {
		nested = append(nested, *branch.Not)
	}
	return !slices.ContainsFunc(nested, func(inner schema) bool { return !onlyChecks(inner, outer) })
}
