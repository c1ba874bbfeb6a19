package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// Ref names an object. Without a Name it names a collection.
type Ref struct {
	APIVersion string
	Kind       string
	Namespace  string // ignored for a cluster-scoped kind
	Name       string
}

// RefOf names obj.
func RefOf(obj *unstructured.Unstructured) Ref {
	return Ref{obj.GetAPIVersion(), obj.GetKind(), obj.GetNamespace(), obj.GetName()}
}

// RefsOf names each of objs.
func RefsOf(objs []*unstructured.Unstructured) []Ref {
	refs := make([]Ref, len(objs))
	for i, obj := range objs {
		refs[i] = RefOf(obj)
	}
	return refs
}

// CRD names a CustomResourceDefinition.
func CRD(name string) Ref {
	return Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: name}
}

// Namespace names a Namespace.
func Namespace(name string) Ref {
	return Ref{APIVersion: "v1", Kind: "Namespace", Name: name}
}

// Deployment names a Deployment. With no name, it is the kind, to list by.
func Deployment(namespace, name string) Ref {
	return Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
}

// Kinds names kinds of one API version, with no namespace or name.
func Kinds(apiVersion string, kinds ...string) []Ref {
	refs := make([]Ref, len(kinds))
	for i, kind := range kinds {
		refs[i] = Ref{APIVersion: apiVersion, Kind: kind}
	}
	return refs
}

// NewObject returns an object that has only the type and the name of r.
func (r Ref) NewObject() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(r.APIVersion)
	obj.SetKind(r.Kind)
	obj.SetNamespace(r.Namespace)
	obj.SetName(r.Name)
	return obj
}

// GroupKind is the object's type, whatever its version.
func (r Ref) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// ErrNotServed is wrapped by errors about a kind that the cluster lacks.
var ErrNotServed = errors.New("the cluster does not serve")

// IsAbsent reports whether err says that an object, or its whole kind, does not exist.
func IsAbsent(err error) bool {
	return apierrors.IsNotFound(err) || errors.Is(err, ErrNotServed)
}

// Namespaced reports whether objects of ref's kind live in namespaces.
func (c *Client) Namespaced(ctx context.Context, ref Ref) (bool, error) {
	resource, err := c.discover(ctx, ref)
	return resource.Namespaced, err
}

// discover asks only about the one API version that it needs. Full discovery
// is slower, goes stale as CRDs come and go, and fails with any broken APIService.
func (c *Client) discover(ctx context.Context, ref Ref) (metav1.APIResource, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if resource, ok := findKind(c.resources[ref.APIVersion], ref.Kind); ok {
		return resource, nil
	}
	root := "/api"
	if strings.Contains(ref.APIVersion, "/") {
		root = "/apis"
	}
	var list metav1.APIResourceList
	err := c.getJSON(ctx, &list, root, ref.APIVersion)
	if err != nil && !apierrors.IsNotFound(err) {
		return metav1.APIResource{}, fmt.Errorf("asking the cluster about %s: %w", ref.APIVersion, err)
	}
	c.resources[ref.APIVersion] = list.APIResources
	if resource, ok := findKind(list.APIResources, ref.Kind); ok {
		return resource, nil
	}
	return metav1.APIResource{}, fmt.Errorf("%w %s in %s", ErrNotServed, ref.Kind, ref.APIVersion)
}

func findKind(resources []metav1.APIResource, kind string) (metav1.APIResource, bool) {
	for _, resource := range resources {
		if resource.Kind == kind && !strings.Contains(resource.Name, "/") {
			return resource, true
		}
	}
	return metav1.APIResource{}, false
}

// Resource returns the dynamic client for ref's kind and namespace.
func (c *Client) Resource(ctx context.Context, ref Ref) (dynamic.ResourceInterface, error) {
	resource, err := c.discover(ctx, ref)
	if err != nil {
		return nil, err
	}
	version := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupVersion()
	all := c.dynamic.Resource(version.WithResource(resource.Name))
	if resource.Namespaced {
		return all.Namespace(ref.Namespace), nil
	}
	return all, nil
}

// Same reports whether two refs name one object, in whatever versions.
func (r Ref) Same(other Ref) bool {
	return r.GroupKind() == other.GroupKind() && r.Namespace == other.Namespace && r.Name == other.Name
}
