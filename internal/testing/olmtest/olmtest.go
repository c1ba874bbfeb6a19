// Package olmtest gives tests the CRDs that OLM publishes.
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
	release := crd.Release{Name: "OLM", CRDs: []*apiextensionsv1.CustomResourceDefinition{crds.CatalogSource(), crds.OperatorGroup(), crds.Subscription()}}
	findings, err := crd.CheckObjects(t.Context(), crd.Release{}, release, objects)
	if err != nil {
		t.Fatal(err)
	}
	return findings
}

// APIs returns CRDs with no schemas, by which a kubetest server serves OLM's kinds.
func APIs() []string {
	var all []string
	for kind, version := range map[string]string{"CatalogSource": "v1alpha1", "Subscription": "v1alpha1", "InstallPlan": "v1alpha1", "ClusterServiceVersion": "v1alpha1", "OperatorGroup": "v1"} {
		all = append(all, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s},
spec: {group: operators.coreos.com, scope: Namespaced, names: {kind: %[2]s, plural: %[1]s}, versions: [{name: %[3]s, served: true}]}}`, strings.ToLower(kind)+"s", kind, version))
	}
	return all
}
