package crdv1

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

func decode(t *testing.T, version, spec string) (*apiextensionsv1.CustomResourceDefinition, error) {
	t.Helper()
	objects, err := kubeyaml.Parse([]byte("apiVersion: apiextensions.k8s.io/"+version+"\nkind: CustomResourceDefinition\nspec: {"+spec+"}"), "crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return Decode(objects[0])
}

func TestSchemasBecomeStructural(t *testing.T) {
	const keep = "x-kubernetes-preserve-unknown-fields: true"
	for name, tc := range map[string]struct{ in, want string }{
		"anything":      {"{}", "{" + keep + "}"},
		"no type":       {"{properties: {a: {items: {type: string}}}}", "{type: object, " + keep + ", properties: {a: {type: array, items: {type: string}}}}"},
		"no items":      {"{type: array}", "{type: array, items: {" + keep + "}}"},
		"map":           {"{additionalProperties: {type: object}}", "{type: object, additionalProperties: {type: object, " + keep + "}}"},
		"int or string": {"{oneOf: [{type: string}, {type: integer}]}", "{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}"},
		"typed oneOf":   {"{oneOf: [{type: string}, {type: object}]}", "{" + keep + "}"},
		"plain oneOf":   {"{type: object, oneOf: [{required: [a]}, {required: [b]}]}", "{type: object, " + keep + ", oneOf: [{required: [a]}, {required: [b]}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			crd, err := decode(t, "v1beta1", "version: v1, validation: {openAPIV3Schema: {properties: {metadata: {properties: {labels: {}}}, spec: "+tc.in+"}}}")
			if err != nil {
				t.Fatal(err)
			}
			root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
			var want schema
			if err := yaml.UnmarshalStrict([]byte(tc.want), &want); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, root.Properties["spec"]); diff != "" {
				t.Error(diff)
			}

			var hub apiextensions.JSONSchemaProps
			if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(root, &hub, nil); err != nil {
				t.Fatal(err)
			}
			structural, err := structuralschema.NewStructural(&hub)
			if err != nil {
				t.Fatal(err)
			}
			if faults := structuralschema.ValidateStructural(nil, structural); len(faults) > 0 {
				t.Error(faults)
			}
		})
	}
}

func TestTopLevelFieldsMoveToEachVersion(t *testing.T) {
	crd, err := decode(t, "v1beta1", `group: x.k8s.io, versions: [{name: v1}, {name: v2}], subresources: {status: {}},
  additionalPrinterColumns: [{name: Phase, JSONPath: .status.phase}]`)
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range crd.Spec.Versions {
		if v.Subresources.Status == nil || v.AdditionalPrinterColumns[0].JSONPath != ".status.phase" || !*v.Schema.OpenAPIV3Schema.XPreserveUnknownFields {
			t.Errorf("version %s: %+v", v.Name, v)
		}
	}
	if len(crd.Spec.Versions) != 2 || crd.Spec.Scope != "Namespaced" || crd.Spec.PreserveUnknownFields || len(crd.Annotations) != 1 {
		t.Errorf("got %+v", crd)
	}
}

func TestPruningCRDStillPrunes(t *testing.T) {
	crd, err := decode(t, "v1beta1", "version: v1, preserveUnknownFields: false, validation: {openAPIV3Schema: {type: object}}")
	if err != nil || crd.Spec.Versions[0].Schema.OpenAPIV3Schema.XPreserveUnknownFields != nil {
		t.Errorf("got %+v, %v", crd, err)
	}
}

func TestUnknownVersion(t *testing.T) {
	if _, err := decode(t, "v2", ""); err == nil || !strings.HasPrefix(err.Error(), "crd.yaml:1: apiVersion:") {
		t.Errorf("got %v", err)
	}
}
