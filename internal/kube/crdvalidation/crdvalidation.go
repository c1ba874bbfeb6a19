// Package crdvalidation runs the API server's validation of a new
// CustomResourceDefinition. That code brings gRPC and much of k8s.io/apiserver
// with it, so the exported packages do not import this one.
package crdvalidation

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate returns why an API server would refuse to create a CRD, by field.
// Fields are named as in a v1 file, and a fault in a setting that all versions
// share is given once, for the first.
func Validate(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) field.ErrorList {
	// The schemas are large and defaulting leaves them alone, so they are not copied.
	created := new(*crd)
	created.Spec.Conversion = crd.Spec.Conversion.DeepCopy()
	// The server ignores the namespace and the status that it is sent.
	created.Namespace = ""
	created.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(created)

	var hub apiextensions.CustomResourceDefinition
	toHub := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition
	if err := toHub(created, &hub, nil); err != nil {
		return field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
	}

	faults := validation.ValidateCustomResourceDefinition(ctx, &hub)
	faults = slices.DeleteFunc(faults, isDerived)
	for _, fault := range faults {
		fault.Field = v1Field(fault.Field)
		fault.BadValue = quotable(fault.BadValue)
	}
	slices.SortFunc(faults, func(a, b *field.Error) int {
		return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Detail, b.Detail))
	})
	// A rule that costs too much is also blamed for the schema's total.
	return slices.DeleteFunc(slices.Clone(faults), func(fault *field.Error) bool {
		hasOwnFault := func(other *field.Error) bool { return other != fault && other.Field == fault.Field }
		return strings.HasPrefix(fault.Detail, "contributed to") && slices.ContainsFunc(faults, hasOwnFault)
	})
}

// isDerived tells whether a fault is in a field that the server fills in from
// spec.versions, which then has a fault of its own.
func isDerived(fault *field.Error) bool {
	return fault.Field == "spec.version" || strings.HasPrefix(fault.Field, "status.")
}

// v1Field renames a field of the server's internal type, which moves what all
// versions share to the top of the spec.
func v1Field(path string) string {
	renames := []struct{ internal, v1 string }{
		{"spec.validation", "spec.versions[0].schema"},
		{"spec.subresources", "spec.versions[0].subresources"},
		{"spec.additionalPrinterColumns", "spec.versions[0].additionalPrinterColumns"},
		{"spec.selectableFields", "spec.versions[0].selectableFields"},
		{"spec.conversion.webhookClientConfig", "spec.conversion.webhook.clientConfig"},
		{"spec.conversion.conversionReviewVersions", "spec.conversion.webhook.conversionReviewVersions"},
	}
	for _, rename := range renames {
		if rest, found := strings.CutPrefix(path, rename.internal); found {
			path = rename.v1 + rest
			break
		}
	}
	if column, found := strings.CutSuffix(path, ".JSONPath"); found {
		return column + ".jsonPath"
	}
	return path
}

// quotable leaves out of a message a value that would print as a whole Go structure.
func quotable(value any) any {
	switch value.(type) {
	case string, bool, int, int32, int64, float64:
		return value
	}
	return field.OmitValueType{}
}
