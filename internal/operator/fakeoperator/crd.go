package fakeoperator

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/operator/fakeoperator/manager"
)

const plural = "widgets"

func (o *Operator) crdName() string { return plural + "." + Group(o.name) }

// apiVersions returns those that a release serves. It stores the first.
func (o *Operator) apiVersions(r release) []string {
	switch {
	case r.versionDropped:
		return []string{"v2"}
	case o.has(conversion):
		return []string{"v1", "v2"}
	default:
		return []string{"v1"}
	}
}

func (o *Operator) crd(r release) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{
		TypeMeta: metav1.TypeMeta{
			APIVersion: apiextensionsv1.SchemeGroupVersion.String(),
			Kind:       "CustomResourceDefinition",
		},
		ObjectMeta: metav1.ObjectMeta{Name: o.crdName()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: Group(o.name),
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind:     manager.Kind,
				ListKind: manager.Kind + "List",
				Plural:   plural,
				Singular: "widget",
			},
			Scope: apiextensionsv1.NamespaceScoped,
		},
	}
	for i, name := range o.apiVersions(r) {
		crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name:    name,
			Served:  true,
			Storage: i == 0,
			Schema:  &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: widgetSchema(r, name)},
			Subresources: &apiextensionsv1.CustomResourceSubresources{
				Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
			},
			AdditionalPrinterColumns: []apiextensionsv1.CustomResourceColumnDefinition{
				{Name: "Operator", Type: "string", JSONPath: ".status.operatorVersion"},
				{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
			},
		})
	}
	return crd
}

func widgetSchema(r release, apiVersion string) *apiextensionsv1.JSONSchemaProps {
	type fields = map[string]apiextensionsv1.JSONSchemaProps
	spec := fields{manager.MessageField(apiVersion): {Type: "string", Description: "Any text."}}
	if !r.fieldRemoved {
		spec["size"] = apiextensionsv1.JSONSchemaProps{Type: "integer", Description: "Any number."}
	}
	condition := &apiextensionsv1.JSONSchemaProps{Type: "object", Properties: fields{
		"type": {Type: "string"}, "status": {Type: "string"}, "reason": {Type: "string"}, "message": {Type: "string"},
		"observedGeneration": {Type: "integer"}, "lastTransitionTime": {Type: "string", Format: "date-time"},
	}}
	return &apiextensionsv1.JSONSchemaProps{Type: "object", Description: "A Widget does nothing.", Properties: fields{
		"apiVersion": {Type: "string"},
		"kind":       {Type: "string"},
		"metadata":   {Type: "object"},
		"spec":       {Type: "object", Properties: spec},
		"status": {Type: "object", Properties: fields{
			"operatorVersion":    {Type: "string", Description: "The version of the operator that last saw this Widget."},
			"observedGeneration": {Type: "integer"},
			"conditions":         {Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: condition}},
		}},
	}}
}

// sample returns a Widget that uses every field of a release.
func (o *Operator) sample(r release) *unstructured.Unstructured {
	apiVersion := o.apiVersions(r)[0]
	spec := map[string]any{manager.MessageField(apiVersion): "hello"}
	if !r.fieldRemoved {
		spec["size"] = int64(3)
	}
	sample := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	sample.SetAPIVersion(Group(o.name) + "/" + apiVersion)
	sample.SetKind(manager.Kind)
	sample.SetName("sample")
	return sample
}
