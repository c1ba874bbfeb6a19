package crdv1

import (
	"maps"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// decodeQuickly decodes a v1 CRD several times faster than a trip through JSON,
// in which each list's and map's schema has its whole subtree scanned again.
// It reports false for a CRD with a fault, which that trip then explains.
func decodeQuickly(object map[string]any) (*apiextensionsv1.CustomResourceDefinition, bool) {
	spec, _ := object["spec"].(map[string]any)
	versions, _ := spec["versions"].([]any)
	if len(versions) == 0 {
		return nil, false
	}
	// The rest of the CRD is decoded as usual, from a copy without the schemas.
	roots := make([]any, len(versions))
	bare := make([]any, len(versions))
	for i, v := range versions {
		version, _ := v.(map[string]any)
		validation, _ := version["schema"].(map[string]any)
		roots[i] = validation["openAPIV3Schema"]
		if roots[i] == nil {
			return nil, false
		}
		bare[i] = with(version, "schema", nil)
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	withoutSchemas := kubeyaml.Document{Value: with(object, "spec", with(spec, "versions", bare))}
	if err := withoutSchemas.Decode(crd); err != nil {
		return nil, false
	}
	for i, root := range roots {
		crd.Spec.Versions[i].Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &schema{}}
		if !decodeSchema(root, crd.Spec.Versions[i].Schema.OpenAPIV3Schema) {
			return nil, false
		}
	}
	return crd, true
}

// with returns a copy of fields in which key has the given value.
func with(fields map[string]any, key string, value any) map[string]any {
	fields = maps.Clone(fields)
	fields[key] = value
	return fields
}

// decodeSchema sets the commonest keywords itself, and leaves the rest to JSON.
func decodeSchema(value any, into *schema) bool {
	keywords, isMapping := value.(map[string]any)
	if !isMapping {
		return false
	}
	var rest map[string]any
	for keyword, value := range keywords {
		text, isText := value.(string)
		inner, isMapping := value.(map[string]any)
		ok := true
		switch {
		case keyword == "type" && isText:
			into.Type = text
		case keyword == "description" && isText:
			into.Description = text
		case keyword == "properties" && isMapping:
			ok = decodeProperties(inner, into)
		case keyword == "items" && isMapping:
			into.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &schema{}}
			ok = decodeSchema(inner, into.Items.Schema)
		case keyword == "additionalProperties" && isMapping:
			into.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &schema{}}
			ok = decodeSchema(inner, into.AdditionalProperties.Schema)
		case rest == nil:
			rest = map[string]any{keyword: value}
		default:
			rest[keyword] = value
		}
		if !ok {
			return false
		}
	}
	if rest == nil {
		return true
	}
	err := kubeyaml.Document{Value: rest}.Decode(into)
	return err == nil
}

func decodeProperties(properties map[string]any, into *schema) bool {
	into.Properties = make(map[string]schema, len(properties))
	var field schema // It is large, so one serves for all.
	for name, value := range properties {
		field = schema{}
		if !decodeSchema(value, &field) {
			return false
		}
		into.Properties[name] = field
	}
	return true
}
