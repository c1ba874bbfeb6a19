package bundle_test

import (
	"slices"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/bundle"
)

func TestValidateForOLMv1(t *testing.T) {
	onlyMode := func(mode v1alpha1.InstallModeType) func(*bundle.Bundle) {
		return func(b *bundle.Bundle) {
			b.CSV.Spec.InstallModes = []v1alpha1.InstallMode{{Type: mode, Supported: true}}
		}
	}
	needsOther := []byte(`{"packageName": "other", "version": ">=1.0.0"}`)
	for name, tc := range map[string]struct {
		change func(*bundle.Bundle)
		want   []string
	}{
		"nothing": {change: func(*bundle.Bundle) {}},
		"a label dependency": {change: func(b *bundle.Bundle) {
			b.Dependencies = []bundle.Property{{Type: "olm.label", Value: []byte(`{"label": "a"}`)}}
		}},
		"a dependency": {
			func(b *bundle.Bundle) { b.Dependencies = []bundle.Property{{Type: "olm.package", Value: needsOther}} },
			[]string{"error dependencies[0]"},
		},
		"required properties": {
			func(b *bundle.Bundle) {
				b.Properties = []bundle.Property{{Type: "olm.package.required", Value: needsOther}}
				b.CSV.Annotations = map[string]string{"olm.properties": `[{"type": "olm.constraint", "value": {}}]`}
			},
			[]string{"error metadata.annotations[olm.properties]", "error properties[0]"},
		},
		"a required CRD": {
			func(b *bundle.Bundle) {
				b.CSV.Spec.CustomResourceDefinitions.Required = []v1alpha1.CRDDescription{{Name: "as.example.com", Version: "v1", Kind: "A"}}
			},
			[]string{"error spec.customresourcedefinitions.required[0]"},
		},
		"APIServices": {
			func(b *bundle.Bundle) {
				apis := []v1alpha1.APIServiceDescription{{Group: "example.com", Version: "v1", Kind: "A", DeploymentName: "widgets"}}
				b.CSV.Spec.APIServiceDefinitions = v1alpha1.APIServiceDefinitions{Owned: apis, Required: apis}
			},
			[]string{"error spec.apiservicedefinitions.required[0]", "error spec.apiservicedefinitions.owned[0]"},
		},
		"MultiNamespace": {onlyMode(v1alpha1.InstallModeTypeMultiNamespace), []string{"error spec.installModes"}},
		"OwnNamespace":   {onlyMode(v1alpha1.InstallModeTypeOwnNamespace), []string{"warning spec.installModes"}},
		"a webhook": {
			func(b *bundle.Bundle) { b.CSV.Spec.WebhookDefinitions = []v1alpha1.WebhookDescription{{}} },
			[]string{"warning spec.webhookdefinitions"},
		},
		"a PodMonitor": {
			func(b *bundle.Bundle) {
				b.Objects = append(b.Objects, &unstructured.Unstructured{Object: map[string]any{"kind": "PodMonitor"}})
			},
			[]string{"warning kind"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := expect.Must(bundle.FromFS(widgetFiles(t)))
			b.CSV.Spec.WebhookDefinitions = nil
			b.CSV.Spec.APIServiceDefinitions = v1alpha1.APIServiceDefinitions{}
			tc.change(b)
			common := b.Validate()
			var got []string
			for _, problem := range b.ValidateForOLMv1() {
				if !slices.Contains(common, problem) {
					got = append(got, string(problem.Severity)+" "+problem.Field)
				}
			}
			expect.Equal(t, "the added problems", got, tc.want)
		})
	}
}
