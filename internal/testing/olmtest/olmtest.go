// Package olmtest gives tests the CRDs of OLM v0, and a fake of OLM v1.
package olmtest

import (
	"fmt"
	"strings"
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
	published := []*apiextensionsv1.CustomResourceDefinition{
		crds.CatalogSource(), crds.OperatorGroup(), crds.Subscription(),
	}
	release := crd.Release{Name: "OLM", CRDs: published}
	findings, err := crd.CheckObjects(t.Context(), crd.Release{}, release, objects)
	if err != nil {
		t.Fatal(err)
	}
	return findings
}

// APIs returns CRDs with no schemas, by which a kubetest server serves OLM's kinds.
func APIs() []string {
	return []string{
		schemalessCRD("CatalogSource", "v1alpha1"),
		schemalessCRD("Subscription", "v1alpha1"),
		schemalessCRD("InstallPlan", "v1alpha1"),
		schemalessCRD("ClusterServiceVersion", "v1alpha1"),
		schemalessCRD("OperatorGroup", "v1"),
	}
}

func schemalessCRD(kind, version string) string {
	const template = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s}
spec:
  group: operators.coreos.com
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]s}
  versions: [{name: %[3]s, served: true}]`
	return fmt.Sprintf(template, strings.ToLower(kind)+"s", kind, version)
}
