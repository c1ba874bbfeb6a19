package olm

import (
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	managedBy      = "kreg"
	// These annotations of a Subscription say which bundle kreg last asked for.
	csvAnnotation    = "kreg.dev/csv"
	bundleAnnotation = "kreg.dev/bundle-image"

	kindOperatorGroup = "OperatorGroup"
)

// ref names one of OLM's objects, or without a name a collection.
func ref(kind, namespace, name string) kube.Ref {
	version := "v1alpha1"
	if kind == kindOperatorGroup {
		version = "v1"
	}
	return kube.Ref{APIVersion: v1alpha1.GroupName + "/" + version, Kind: kind, Namespace: namespace, Name: name}
}

func (p Plan) sourceRef() kube.Ref {
	return ref(v1alpha1.CatalogSourceKind, p.catalogNamespace, p.request.Name)
}

func (p Plan) csvRef(name string) kube.Ref {
	return ref(v1alpha1.ClusterServiceVersionKind, p.namespace, name)
}

// Objects returns what Apply creates in a cluster that has OLM's own namespace
// and none of the rest.
func (p Plan) Objects() []*unstructured.Unstructured {
	if p.request.API == V1 {
		return p.objectsV1()
	}
	var objects []*unstructured.Unstructured
	for _, name := range p.namespaces() {
		objects = append(objects, kube.Namespace(name).NewObject())
	}
	objects = append(objects, p.catalogSource())
	if p.request.Package != "" {
		objects = append(objects, p.operatorGroup(p.request.Package), p.subscription(p.request.Package))
	}
	return objects
}

// namespaces returns those that may have to be created.
func (p Plan) namespaces() []string {
	if p.namespace == "" {
		return nil
	}
	return distinct(append([]string{p.namespace}, p.targets...))
}

// The specs below are maps because OLM's Go types cannot leave out a field
// that kreg does not mean to own, such as the icon.

func (p Plan) catalogSource() *unstructured.Unstructured {
	spec := map[string]any{"sourceType": "grpc", "image": p.request.Image, "displayName": p.request.Name}
	if !p.request.SelfServing {
		// A cacheDir that the image lacks would crash the pod.
		spec["grpcPodConfig"] = map[string]any{"extractContent": map[string]any{"catalogDir": p.request.Directory}}
	}
	return object(p.sourceRef(), spec)
}

func (p Plan) operatorGroup(name string) *unstructured.Unstructured {
	group := object(ref(kindOperatorGroup, p.namespace, name), map[string]any{})
	if len(p.targets) > 0 {
		// It fails only if spec is no map.
		_ = unstructured.SetNestedStringSlice(group.Object, p.targets, "spec", "targetNamespaces")
	}
	return group
}

func (p Plan) subscription(name string) *unstructured.Unstructured {
	spec := map[string]any{
		"name":                p.request.Package,
		"channel":             p.channel.Channel,
		"source":              p.request.Name,
		"sourceNamespace":     p.catalogNamespace,
		"installPlanApproval": string(v1alpha1.ApprovalAutomatic),
	}
	if p.request.Version != "" {
		// OLM has no other way to stay at a version that is not the head.
		spec["startingCSV"] = p.target.Name
		spec["installPlanApproval"] = string(v1alpha1.ApprovalManual)
	}
	subscription := object(ref(v1alpha1.SubscriptionKind, p.namespace, name), spec)
	subscription.SetAnnotations(map[string]string{csvAnnotation: p.target.Name, bundleAnnotation: p.bundle.Image})
	return subscription
}

func object(ref kube.Ref, spec map[string]any) *unstructured.Unstructured {
	obj := managed(ref)
	obj.Object["spec"] = spec
	return obj
}

// managed returns an empty object that is marked as kreg's.
func managed(ref kube.Ref) *unstructured.Unstructured {
	obj := ref.NewObject()
	obj.SetLabels(map[string]string{managedByLabel: managedBy})
	return obj
}
