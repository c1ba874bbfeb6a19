package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

const fieldManager = "kreg"

// Apply creates or updates objs by server-side apply, taking over conflicting
// fields, and returns them as stored, in the order applied: namespaces and CRDs
// first, webhooks last. Namespaced objects that name no namespace go to
// namespace. An unknown field is an error.
func (c *Client) Apply(ctx context.Context, namespace string, objs ...*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	objs = slices.Clone(objs)
	slices.SortStableFunc(objs, func(a, b *unstructured.Unstructured) int { return cmp.Compare(rank(a), rank(b)) })
	var applied []*unstructured.Unstructured
	for _, obj := range objs {
		stored, err := c.applyPatiently(ctx, cmp.Or(namespace, c.Namespace), obj)
		if err != nil {
			return applied, fmt.Errorf("applying %s: %w", RefOf(obj), err)
		}
		applied = append(applied, stored)
	}
	return applied, nil
}

func rank(obj *unstructured.Unstructured) int {
	switch RefOf(obj).GroupKind().String() {
	case "Namespace", kindCRD:
		return 0
	case "ServiceAccount", "Secret", "ConfigMap", "PriorityClass.scheduling.k8s.io":
		return 1
	case kindDeployment, kindStatefulSet, kindDaemonSet, kindJob, kindPod:
		return 3
	case kindValidating, kindMutating:
		return 4
	default:
		return 2
	}
}

// A new CRD is served, and a new webhook routed to, a moment after each
// reports that it is ready. These are the numbers of intervals allowed for that.
const (
	kindLag    = 20
	webhookLag = 120
)

func (c *Client) applyPatiently(ctx context.Context, namespace string, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	for attempt := 0; ; attempt++ {
		stored, err := c.apply(ctx, namespace, obj)
		lagging := errors.Is(err, ErrNotServed) && attempt < kindLag || IsWebhookDown(err) && attempt < webhookLag
		if !lagging {
			return stored, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(c.opts.Interval):
		}
	}
}

// IsWebhookDown reports whether the API server could not call an admission or
// conversion webhook, as opposed to being refused by one.
func IsWebhookDown(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "failed calling webhook") ||
		strings.Contains(err.Error(), "conversion webhook for") && strings.Contains(err.Error(), "failed: Post"))
}

func (c *Client) apply(ctx context.Context, namespace string, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	namespaced, err := c.Namespaced(ctx, RefOf(obj))
	if err != nil {
		return nil, err
	}
	obj = obj.DeepCopy()
	obj.SetManagedFields(nil)
	obj.SetResourceVersion("")
	if namespaced {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
	} else {
		obj.SetNamespace("")
	}
	resource, err := c.Resource(ctx, RefOf(obj))
	if err != nil {
		return nil, err
	}
	body, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return resource.Patch(ctx, obj.GetName(), types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)})
}

// EnsureNamespace creates a namespace unless it exists, and reports whether it did.
func (c *Client) EnsureNamespace(ctx context.Context, name string) (created bool, err error) {
	ref := Ref{APIVersion: "v1", Kind: "Namespace", Name: name}
	if _, err := c.Get(ctx, ref); !apierrors.IsNotFound(err) {
		return false, err
	}
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(ref.APIVersion)
	obj.SetKind(ref.Kind)
	obj.SetName(name)
	_, err = c.Apply(ctx, "", obj)
	return err == nil, err
}

// Merge changes an object by a JSON merge patch.
func (c *Client) Merge(ctx context.Context, ref Ref, patch []byte) error {
	resource, err := c.Resource(ctx, ref)
	if err == nil {
		_, err = resource.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return fmt.Errorf("patching %s: %w", ref, err)
	}
	return nil
}

// Delete starts to delete each object that exists. See WaitGone.
func (c *Client) Delete(ctx context.Context, refs ...Ref) error {
	var errs []error
	for _, ref := range refs {
		resource, err := c.Resource(ctx, ref)
		if err == nil {
			err = resource.Delete(ctx, ref.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		}
		if err != nil && !IsAbsent(err) {
			errs = append(errs, fmt.Errorf("deleting %s: %w", ref, err))
		}
	}
	return errors.Join(errs...)
}
