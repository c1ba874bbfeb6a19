package bundle

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
)

// checkObject applies the API server's commonest rules to an object beside the CSV, which typed holds too.
func checkObject(at place, object *unstructured.Unstructured, typed runtime.Object) {
	checkMeta(at.field("metadata"), object.GetLabels(), object.GetAnnotations())
	nameRule := validation.IsDNS1123Subdomain
	switch typed := typed.(type) {
	case *corev1.ConfigMap:
		checkKeys(at.field("data"), typed.Data)
	case *corev1.Secret:
		checkKeys(at.field("data"), typed.Data)
		checkKeys(at.field("stringData"), typed.StringData)
	case *corev1.Service:
		nameRule = validation.IsDNS1123Label
		checkService(at.field("spec"), typed.Spec)
	case *rbacv1.ClusterRole:
		nameRule = content.IsPathSegmentName
		for i, rule := range typed.Rules {
			checkRule(at.field("rules").index(i), rule)
		}
	case *rbacv1.ClusterRoleBinding:
		nameRule = content.IsPathSegmentName
		checkBinding(at, typed)
	}
	if name := object.GetName(); name != "" {
		at.field("metadata.name").checkValue(name, nameRule)
	}
}

func checkMeta(at place, labels, annotations map[string]string) {
	checkLabels(at.field("labels"), labels)
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		at.field("annotations").key(key).checkValue(strings.ToLower(key), content.IsLabelKey)
	}
}

func checkLabels(at place, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		at.key(key).checkValue(key, content.IsLabelKey)
		at.key(key).checkValue(labels[key], content.IsLabelValue)
	}
}

func checkKeys[V any](at place, data map[string]V) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		at.key(key).checkValue(key, validation.IsConfigMapKey)
	}
}

func checkService(at place, spec corev1.ServiceSpec) {
	needsPorts := spec.ClusterIP != corev1.ClusterIPNone && spec.Type != corev1.ServiceTypeExternalName
	if needsPorts && len(spec.Ports) == 0 {
		at.field("ports").errorf("is required")
	}
	for i, port := range spec.Ports {
		at := at.field("ports").index(i)
		checkPort(at.field("port"), port.Port)
		checkOneOf(at.field("protocol"), port.Protocol, "TCP", "UDP", "SCTP")
		if port.Name == "" && len(spec.Ports) > 1 {
			at.field("name").errorf("is required, as the Service has several ports")
		}
	}
}

func checkBinding(at place, binding *rbacv1.ClusterRoleBinding) {
	role := binding.RoleRef
	mayBindRole := binding.Kind == "RoleBinding" && role.Kind == "Role"
	if role.Name == "" || (role.Kind != "ClusterRole" && !mayBindRole) {
		at.field("roleRef").errorf("needs a name and the kind ClusterRole, or in a RoleBinding the kind Role")
	}
	for i, subject := range binding.Subjects {
		at := at.field("subjects").index(i)
		if subject.Name == "" || subject.Kind == "" {
			at.errorf("needs a kind and a name")
		}
		checkOneOf(at.field("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
	}
}

func checkPort(at place, port int32) {
	if len(validation.IsValidPortNum(int(port))) > 0 {
		at.errorf("%d is not a port", port)
	}
}

// checkOneOf lets an empty value pass, for the API server to default.
func checkOneOf[T ~string](at place, value T, allowed ...string) {
	if value != "" && !slices.Contains(allowed, string(value)) {
		at.errorf("%q is not one of %s", value, strings.Join(allowed, ", "))
	}
}
