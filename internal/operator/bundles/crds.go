package bundles

import (
	"cmp"
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kreg-dev/kreg/internal/kube/crdvalidation"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// Check returns the errors that `kreg bundle validate` finds in a bundle, or nil.
func Check(ctx context.Context, b *bundle.Bundle) error {
	return withCRDFaults(ctx, b, b.Validate()).Err()
}

// withCRDFaults adds to a bundle's problems what an API server would refuse in its CRDs.
func withCRDFaults(ctx context.Context, b *bundle.Bundle, problems bundle.Problems) bundle.Problems {
	faults := b.CheckCRDs(func(crd *apiextensionsv1.CustomResourceDefinition) field.ErrorList {
		return crdvalidation.Validate(ctx, crd)
	})
	problems = slices.Concat(problems, faults)
	slices.SortStableFunc(problems, func(a, b bundle.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return problems
}
