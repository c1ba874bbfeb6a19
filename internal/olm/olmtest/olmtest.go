// Package olmtest gives tests the CRDs that OLM publishes.
package olmtest

import (
	"testing"

	"github.com/operator-framework/api/crds"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/operator/crd"
)

// Check returns whatever an API server with OLM's CRDs would reject in objects,
// or drop from them.
func Check(t testing.TB, objects []*unstructured.Unstructured) []crd.Finding {
	t.Helper()
	release := crd.Release{Name: "OLM", CRDs: []*apiextensionsv1.CustomResourceDefinition{crds.CatalogSource(), crds.OperatorGroup(), crds.Subscription()}}
	findings, err := crd.CheckObjects(t.Context(), crd.Release{}, release, objects)
	if err != nil {
		t.Fatal(err)
	}
	return findings
}
