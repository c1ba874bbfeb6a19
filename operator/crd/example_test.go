package crd_test

import (
	"context"
	"fmt"
	"log"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/operator/crd"
)

// release returns a release of one CRD, whose spec has the given fields.
func release(name, fields string) crd.Release {
	var widgets apiextensionsv1.CustomResourceDefinition
	err := yaml.Unmarshal([]byte(`
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: `+fields+`}
`), &widgets)
	if err != nil {
		log.Fatal(err)
	}
	return crd.Release{Name: name, CRDs: []*apiextensionsv1.CustomResourceDefinition{&widgets}}
}

func ExampleCompare() {
	v1 := release("1.0", `{size: {type: integer, maximum: 10}, color: {type: string, enum: [red]}}`)
	v2 := release("2.0", `{size: {type: integer, maximum: 5}, color: {type: string, enum: [red, blue]}}`)

	for _, finding := range crd.Compare(v1, v2) {
		fmt.Println(finding)
	}
	// Output:
	// breaking: widgets.example.com v1 spec.size: maximum lowered: 10 -> 5 [maximum]
}

func ExampleCheckObjects() {
	v1 := release("1.0", `{size: {type: integer}, color: {type: string}}`)
	v2 := release("2.0", `{size: {type: integer}}`)
	widget := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1",
		"kind":       "Widget",
		"metadata":   map[string]any{"namespace": "shop", "name": "big"},
		"spec":       map[string]any{"size": int64(8), "color": "red"},
	}}

	findings, err := crd.CheckObjects(context.Background(), v1, v2, []*unstructured.Unstructured{widget})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range findings {
		fmt.Println(finding)
	}
	// Output:
	// breaking: widgets.example.com v1 shop/big spec.color: loses this field [object-pruned]
}
