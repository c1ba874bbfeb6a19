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
func (c *Client) Apply(
	ctx context.Context, namespace string, objs ...*unstructured.Unstructured,
) ([]*unstructured.Unstructured, error) {
	objs = slices.Clone(objs)
	slices.SortStableFunc(objs, func(a, b *unstructured.Unstructured) int { return cmp.Compare(rank(a), rank(b)) })
	var applied []*unstructured.Unstructured
	for _, obj := range objs {
		stored, err := c.applyWithRetry(ctx, cmp.Or(namespace, c.Namespace), obj)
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

func (c *Client) applyWithRetry(
	ctx context.Context, namespace string, obj *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	for attempt := 0; ; attempt++ {
		stored, err := c.apply(ctx, namespace, obj)
		kindLags := errors.Is(err, ErrNotServed) && attempt < kindLag
		webhookLags := IsWebhookDown(err) && attempt < webhookLag
		if !kindLags && !webhookLags {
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
	if err == nil {
		return false
	}
	text := err.Error()
	admission := strings.Contains(text, "failed calling webhook")
	conversion := strings.Contains(text, "conversion webhook for") && strings.Contains(text, "failed: Post")
	return admission || conversion
}

func (c *Client) apply(
	ctx context.Context, namespace string, obj *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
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
	options := metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)}
	return resource.Patch(ctx, obj.GetName(), types.ApplyPatchType, body, options)
}

// EnsureNamespace creates a namespace unless it exists, and reports whether it did.
func (c *Client) EnsureNamespace(ctx context.Context, name string) (created bool, err error) {
	ref := Namespace(name)
	_, err = c.Get(ctx, ref)
	if !apierrors.IsNotFound(err) {
		return false, err
	}
	if _, err := c.Apply(ctx, "", ref.NewObject()); err != nil {
		return false, err
	}
	return true, nil
}

// Merge changes an object, or one of its subresources, by a JSON merge patch.
func (c *Client) Merge(ctx context.Context, ref Ref, patch []byte, subresources ...string) error {
	resource, err := c.Resource(ctx, ref)
	if err != nil {
		return fmt.Errorf("patching %s: %w", ref, err)
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if _, err := resource.Patch(ctx, ref.Name, types.MergePatchType, patch, options, subresources...); err != nil {
		return fmt.Errorf("patching %s: %w", ref, err)
	}
	return nil
}

// Delete starts to delete each object that exists. See WaitGone.
func (c *Client) Delete(ctx context.Context, refs ...Ref) error {
	var errs []error
	for _, ref := range refs {
		if err := c.delete(ctx, ref); err != nil && !IsAbsent(err) {
			errs = append(errs, fmt.Errorf("deleting %s: %w", ref, err))
		}
	}
	return errors.Join(errs...)
}

func (c *Client) delete(ctx context.Context, ref Ref) error {
	resource, err := c.Resource(ctx, ref)
	if err != nil {
		return err
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return resource.Delete(ctx, ref.Name, options)
}
