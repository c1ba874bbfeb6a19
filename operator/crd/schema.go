package crd

import (
	"encoding/json"
	"maps"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// anything returns the schema that takes every value and prunes none.
func anything() *schema {
	return &schema{Nullable: true, XPreserveUnknownFields: new(true)}
}

// rootSchema returns the schema of a version, with what the CRD says
// elsewhere folded in. The result shares memory with the CRD.
func rootSchema(d *definition, v *apiVersion) *schema {
	root := *anything()
	if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
		root = *v.Schema.OpenAPIV3Schema
	}
	if d.Spec.PreserveUnknownFields {
		root = *root.DeepCopy()
		preserveThroughout(&root)
	}
	root.Type = "object"
	root.Nullable = false
	root.XEmbeddedResource = true
	return &root
}

func preserveThroughout(s *schema) {
	s.XPreserveUnknownFields = new(true)
	for name, field := range s.Properties {
		preserveThroughout(&field)
		s.Properties[name] = field
	}
	if s.Items != nil && s.Items.Schema != nil {
		preserveThroughout(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		preserveThroughout(s.AdditionalProperties.Schema)
	}
}

func preserves(s *schema) bool { return ptr.Deref(s.XPreserveUnknownFields, false) }

// fieldsOf returns the named fields of an object. A resource has apiVersion,
// kind and metadata whether or not its schema lists them.
func fieldsOf(s *schema) map[string]schema {
	if !s.XEmbeddedResource {
		return s.Properties
	}
	fields := map[string]schema{"apiVersion": {Type: "string"}, "kind": {Type: "string"}}
	maps.Copy(fields, s.Properties)
	metadata := fields["metadata"]
	declared := metadata.Properties
	metadata.Type = "object"
	metadata.XPreserveUnknownFields = new(true)
	metadata.Properties = map[string]schema{"name": {Type: "string"}, "generateName": {Type: "string"}}
	maps.Copy(metadata.Properties, declared)
	fields["metadata"] = metadata
	return fields
}

// valuesOf returns the schema of a map's values, or nil if s is not a map.
func valuesOf(s *schema) *schema {
	switch extra := s.AdditionalProperties; {
	case extra == nil:
		return nil
	case extra.Schema != nil:
		return extra.Schema
	case extra.Allows:
		// The API server keeps such a value, but prunes every field inside it.
		return &schema{Nullable: true}
	}
	return nil
}

// itemsOf returns the schema of a list's items. They inherit the list's
// x-kubernetes-preserve-unknown-fields, as they do in the API server.
func itemsOf(s *schema) *schema {
	items := schema{Nullable: true}
	if s.Items != nil && s.Items.Schema != nil {
		items = *s.Items.Schema
	}
	if preserves(s) {
		items.XPreserveUnknownFields = new(true)
	}
	return &items
}

const (
	anyType     = "any"
	intOrString = "int-or-string"
)

func typeOf(s *schema) string {
	switch {
	case s.XIntOrString:
		return intOrString
	case s.Type == "":
		return anyType
	}
	return s.Type
}

// covers tells whether every value of type narrow is also of type wide.
func covers(wide, narrow string) bool {
	switch wide {
	case narrow, anyType:
		return true
	case intOrString:
		return narrow == "integer" || narrow == "string"
	}
	return wide == "number" && narrow == "integer"
}

// mayBe tells whether s takes some value of the given type.
func mayBe(s *schema, typ string) bool { return covers(typeOf(s), typ) }

// canonical spells a JSON value in one way, whatever its spacing and key order.
func canonical(value *apiextensionsv1.JSON) string {
	if value == nil {
		return ""
	}
	if len(value.Raw) == 0 {
		return "null"
	}
	var decoded any
	if err := json.Unmarshal(value.Raw, &decoded); err != nil {
		return string(value.Raw)
	}
	return compactJSON(decoded)
}
