package bundle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kindInfo describes a kind that OLM allows beside the CSV and the CRDs.
type kindInfo struct {
	group      string
	namespaced bool
	// addOn names what serves the kind, if a plain cluster does not.
	addOn string
}

func lookUpKind(kind schema.GroupKind) (info kindInfo, allowed bool) {
	switch kind.Kind {
	case "ConfigMap", "Secret", "Service", "ServiceAccount":
		info = kindInfo{namespaced: true}
	case "Role", "RoleBinding":
		info = kindInfo{group: "rbac.authorization.k8s.io", namespaced: true}
	case "ClusterRole", "ClusterRoleBinding":
		info = kindInfo{group: "rbac.authorization.k8s.io"}
	case "PodDisruptionBudget":
		info = kindInfo{group: "policy", namespaced: true}
	case "NetworkPolicy":
		info = kindInfo{group: "networking.k8s.io", namespaced: true}
	case "PriorityClass":
		info = kindInfo{group: "scheduling.k8s.io"}
	case "PrometheusRule", "ServiceMonitor", "PodMonitor":
		info = kindInfo{group: "monitoring.coreos.com", namespaced: true, addOn: "the Prometheus operator"}
	case "VerticalPodAutoscaler":
		info = kindInfo{group: "autoscaling.k8s.io", namespaced: true, addOn: "the Vertical Pod Autoscaler"}
	case "ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin":
		info = kindInfo{group: "console.openshift.io", addOn: "the OpenShift console"}
	default:
		return kindInfo{}, false
	}
	return info, info.group == kind.Group
}

// typeOfKind returns a value to decode a kind into, so as to check its fields.
func typeOfKind(kind string) runtime.Object {
	switch kind {
	case "ConfigMap":
		return &corev1.ConfigMap{}
	case "Secret":
		return &corev1.Secret{}
	case "Service":
		return &corev1.Service{}
	case "ServiceAccount":
		return &corev1.ServiceAccount{}
	case "Role", "ClusterRole":
		return &rbacv1.ClusterRole{}
	case "RoleBinding", "ClusterRoleBinding":
		return &rbacv1.ClusterRoleBinding{}
	}
	return &metav1.PartialObjectMetadata{}
}

// installRank orders kinds so that each object finds what it needs. Webhooks
// and APIServices come last: they fail requests until their pods are ready.
func installRank(kind string) int {
	order := [...]string{
		"Namespace", "CustomResourceDefinition", "PriorityClass", "ServiceAccount", "Secret", "ConfigMap",
		"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "NetworkPolicy", "Service",
		"Issuer", "Certificate", "Deployment", "PodDisruptionBudget",
		"VerticalPodAutoscaler", "PrometheusRule", "ServiceMonitor", "PodMonitor",
		"ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin",
		"APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
	}
	return slices.Index(order[:], kind)
}
