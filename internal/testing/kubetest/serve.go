package kubetest

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kreg-dev/kreg/internal/kube"
)

func (s *Server) resources(apiVersion string) []metav1.APIResource {
	// A leading dot marks a cluster-scoped kind.
	builtIn := map[string]string{
		"v1":                              ".Namespace Pod Event Service ServiceAccount Secret ConfigMap",
		"apps/v1":                         "Deployment ReplicaSet StatefulSet DaemonSet",
		"batch/v1":                        "Job",
		"rbac.authorization.k8s.io/v1":    "Role RoleBinding .ClusterRole .ClusterRoleBinding",
		"apiextensions.k8s.io/v1":         ".CustomResourceDefinition",
		"apiregistration.k8s.io/v1":       ".APIService",
		"admissionregistration.k8s.io/v1": ".ValidatingWebhookConfiguration .MutatingWebhookConfiguration",
	}
	var resources []metav1.APIResource
	for kind := range strings.FieldsSeq(builtIn[apiVersion]) {
		kind, global := strings.CutPrefix(kind, ".")
		resources = append(resources, metav1.APIResource{Name: strings.ToLower(kind) + "s", Kind: kind, Namespaced: !global})
	}
	if resources != nil {
		return resources
	}
	for _, obj := range s.Objects() {
		crd, err := kube.As[apiextensionsv1.CustomResourceDefinition](obj)
		if err != nil || obj.GetKind() != "CustomResourceDefinition" {
			continue
		}
		for _, version := range crd.Spec.Versions {
			if version.Served && crd.Spec.Group+"/"+version.Name == apiVersion {
				resources = append(resources, metav1.APIResource{
					Name:       crd.Spec.Names.Plural,
					Kind:       crd.Spec.Names.Kind,
					Namespaced: crd.Spec.Scope != apiextensionsv1.ClusterScoped,
				})
			}
		}
	}
	return resources
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if s.BeforeRead != nil && r.Method == http.MethodGet {
		s.BeforeRead()
	}
	reply, err := s.route(r)
	if err != nil {
		status := err.Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.WriteHeader(int(status.Code))
		reply = status
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func (s *Server) route(r *http.Request) (any, *apierrors.StatusError) {
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	width := 2
	if parts[0] == "apis" {
		width = 3
	}
	unknown := apierrors.NewNotFound(schema.GroupResource{}, r.URL.Path)
	if len(parts) < width {
		return nil, unknown
	}
	ref := kube.Ref{APIVersion: strings.Join(parts[1:width], "/")}
	resources := s.resources(ref.APIVersion)
	parts = parts[width:]
	if len(parts) == 0 {
		return metav1.APIResourceList{GroupVersion: ref.APIVersion, APIResources: resources}, nil
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		ref.Namespace = parts[1]
		parts = parts[2:]
	}
	i := slices.IndexFunc(resources, func(resource metav1.APIResource) bool { return resource.Name == parts[0] })
	otherSubresource := len(parts) > 2 && parts[2] != "status"
	if i < 0 || otherSubresource {
		return nil, unknown
	}
	ref.Kind = resources[i].Kind
	if len(parts) == 1 {
		return s.list(ref, r.URL.Query().Get("labelSelector"))
	}
	ref.Name = parts[1]
	obj := s.Load(ref)
	switch {
	case obj == nil && r.Header.Get("Content-Type") != string(types.ApplyPatchType):
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: parts[0]}, ref.Name)
	case r.Method == http.MethodPatch:
		return s.patch(obj, r)
	case r.Method == http.MethodDelete && (len(obj.GetFinalizers()) > 0 || !s.emptyCRD(obj)):
		obj.SetDeletionTimestamp(new(metav1.Now()))
		s.Store(obj)
	case r.Method == http.MethodDelete:
		s.Remove(ref)
	}
	obj.SetAPIVersion(ref.APIVersion)
	return obj, nil
}

// emptyCRD removes the objects of a CRD, and reports whether none is left:
// those with finalizers stay. Any other object counts as empty.
func (s *Server) emptyCRD(obj *unstructured.Unstructured) bool {
	group, _, _ := unstructured.NestedString(obj.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(obj.Object, "spec", "names", "kind")
	empty := true
	for _, other := range s.Objects() {
		ref := kube.RefOf(other)
		switch {
		case ref.GroupKind() != schema.GroupKind{Group: group, Kind: kind}:
		case len(other.GetFinalizers()) > 0:
			empty = false
		default:
			s.Remove(ref)
		}
	}
	return empty
}

func (s *Server) list(ref kube.Ref, selector string) (any, *apierrors.StatusError) {
	matcher, err := labels.Parse(selector)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(ref.APIVersion)
	list.SetKind(ref.Kind + "List")
	for _, obj := range s.Objects() {
		inNamespace := ref.Namespace == "" || ref.Namespace == obj.GetNamespace()
		if kube.RefOf(obj).GroupKind() == ref.GroupKind() && inNamespace && matcher.Matches(labels.Set(obj.GetLabels())) {
			obj.SetAPIVersion(ref.APIVersion)
			list.Items = append(list.Items, *obj)
		}
	}
	return list, nil
}

// patch treats an apply as a replacement of everything but the status.
func (s *Server) patch(old *unstructured.Unstructured, r *http.Request) (any, *apierrors.StatusError) {
	obj := &unstructured.Unstructured{}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if err := utiljson.Unmarshal(body, &obj.Object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if r.Header.Get("Content-Type") == string(types.MergePatchType) {
		merge(old.Object, obj.Object)
		obj = old
	} else if old != nil && old.Object["status"] != nil {
		obj.Object["status"] = old.Object["status"]
	}
	if s.Admit != nil {
		if err := s.Admit(obj); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
	}
	s.Store(obj)
	if obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 {
		s.Remove(kube.RefOf(obj))
	}
	return obj, nil
}

func merge(into, patch map[string]any) {
	for name, value := range patch {
		inner, isMap := value.(map[string]any)
		existing, wasMap := into[name].(map[string]any)
		switch {
		case value == nil:
			delete(into, name)
		case isMap && wasMap:
			merge(existing, inner)
		default:
			into[name] = value
		}
	}
}
