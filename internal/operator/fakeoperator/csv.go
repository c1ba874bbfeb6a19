package fakeoperator

import (
	"encoding/json"
	"slices"

	"github.com/operator-framework/api/pkg/lib/version"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kreg-dev/kreg/internal/operator/fakeoperator/manager"
)

func (o *Operator) csv(r release, image string) (*v1alpha1.ClusterServiceVersion, error) {
	examples, err := json.Marshal([]*unstructured.Unstructured{o.sample(r)})
	if err != nil {
		return nil, err
	}
	csv := &v1alpha1.ClusterServiceVersion{
		TypeMeta: metav1.TypeMeta{
			APIVersion: v1alpha1.ClusterServiceVersionAPIVersion,
			Kind:       v1alpha1.ClusterServiceVersionKind,
		},
		ObjectMeta: metav1.ObjectMeta{
			Name:        o.csvName(r.version.String()),
			Annotations: map[string]string{"alm-examples": string(examples), "capabilities": "Basic Install"},
		},
		Spec: v1alpha1.ClusterServiceVersionSpec{
			DisplayName: o.name,
			Description: "An operator for tests. It writes its own version into the status of each Widget.",
			Provider:    v1alpha1.AppLink{Name: "kreg"},
			Version:     version.OperatorVersion{Version: r.version},
			Replaces:    r.replaces,
			InstallStrategy: v1alpha1.NamedInstallStrategy{
				StrategyName: v1alpha1.InstallStrategyNameDeployment,
				StrategySpec: v1alpha1.StrategyDetailsDeployment{
					DeploymentSpecs: []v1alpha1.StrategyDeploymentSpec{{Name: o.name, Spec: o.deployment(r, image)}},
					Permissions: []v1alpha1.StrategyDeploymentPermissions{{ServiceAccountName: o.name, Rules: []rbacv1.PolicyRule{{
						APIGroups: []string{Group(o.name)},
						Resources: []string{plural, plural + "/status"},
						Verbs:     []string{"get", "list", "patch"},
					}}}},
				},
			},
			WebhookDefinitions: o.webhookDefinitions(r),
		},
	}
	for _, mode := range allInstallModes() {
		supported := slices.Contains(o.installModes, mode)
		csv.Spec.InstallModes = append(csv.Spec.InstallModes, v1alpha1.InstallMode{Type: mode, Supported: supported})
	}
	crds := &csv.Spec.CustomResourceDefinitions
	for _, apiVersion := range o.apiVersions(r) {
		crds.Owned = append(crds.Owned, v1alpha1.CRDDescription{
			Name:        o.crdName(),
			Version:     apiVersion,
			Kind:        manager.Kind,
			DisplayName: manager.Kind,
			Description: "A Widget does nothing.",
		})
	}
	return csv, nil
}

func (o *Operator) webhookDefinitions(r release) []v1alpha1.WebhookDescription {
	var definitions []v1alpha1.WebhookDescription
	for _, hook := range []struct {
		name, path string
		kind       v1alpha1.WebhookAdmissionType
	}{
		{validating, manager.ValidatePath, v1alpha1.ValidatingAdmissionWebhook},
		{mutating, manager.MutatePath, v1alpha1.MutatingAdmissionWebhook},
		{conversion, manager.ConvertPath, v1alpha1.ConversionWebhook},
	} {
		if !o.has(hook.name) {
			continue
		}
		definition := v1alpha1.WebhookDescription{
			GenerateName:            hook.name + "." + Group(o.name),
			Type:                    hook.kind,
			DeploymentName:          o.name,
			ContainerPort:           443,
			TargetPort:              new(intstr.FromInt32(manager.WebhookPort)),
			WebhookPath:             &hook.path,
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}
		if hook.name == conversion {
			definition.ConversionCRDs = []string{o.crdName()}
		} else {
			definition.FailurePolicy = new(admissionv1.Fail)
			definition.Rules = []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule: admissionv1.Rule{
					APIGroups:   []string{Group(o.name)},
					APIVersions: o.apiVersions(r),
					Resources:   []string{plural},
				},
			}}
		}
		definitions = append(definitions, definition)
	}
	return definitions
}
