package crdv1

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

func TestDecodeQuicklyAgreesWithJSON(t *testing.T) {
	const text = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: w.x.io}
spec:
  group: x.io
  versions:
  - name: v1
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [list]
        properties:
          list: {type: array, description: d, items: {type: string, maxLength: 3, enum: [a]}}
          map: {type: object, additionalProperties: {type: integer, default: 1}, properties: {}}
          open: {additionalProperties: true, description: null, anyOf: [{type: string}]}
`
	for input, valid := range map[string]bool{text: true, strings.Replace(text, "maxLength: 3", "maxLength: three", 1): false} {
		objects, err := kubeyaml.Parse([]byte(input), "f")
		if err != nil {
			t.Fatal(err)
		}
		got, ok := decodeQuickly(objects[0].Object)
		var want *apiextensionsv1.CustomResourceDefinition
		if err := objects[0].Decode(&want); ok != valid || (err == nil) != valid {
			t.Fatalf("quickly: %t; through JSON: %v", ok, err)
		}
		if diff := cmp.Diff(want, got); valid && diff != "" {
			t.Error(diff)
		}
	}
}
