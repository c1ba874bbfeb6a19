package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/olm"
)

// Target is a place in a cluster that releases are deployed to, one after
// another. It remembers what it made, and removes nothing else.
type Target struct {
	Kube *kube.Client
	// Kubeconfig is a file with only Kube's context.
	Kubeconfig string
	Namespace  string
	// Name is the Helm release's. It defaults to that of the first chart.
	Name string
	// Adopt allows the upgrade of a Helm release that the target did not install.
	Adopt bool
	Log   logrus.FieldLogger
	// Unwired may be nil.
	Unwired olm.WiringCheck

	// Created are the objects that did not exist before they were applied.
	Created []kube.Ref

	helmInstalled bool
	subscription  *olm.Plan
	bundleObjects []kube.Ref
}

// EnsureNamespace creates the target's namespace if need be.
func (t *Target) EnsureNamespace(ctx context.Context) error {
	created, err := t.Kube.EnsureNamespace(ctx, t.Namespace)
	if created {
		t.Created = append(t.Created, kube.Namespace(t.Namespace))
	}
	return err
}

// Apply applies objs, and returns their names in the cluster.
func (t *Target) Apply(ctx context.Context, objs []*unstructured.Unstructured) ([]kube.Ref, error) {
	existing, err := t.existing(ctx, objs)
	if err != nil {
		return nil, err
	}
	// What was applied before a failure must still be removed later.
	applied, err := t.Kube.Apply(ctx, t.Namespace, objs...)
	refs := kube.RefsOf(applied)
	for _, ref := range refs {
		if !slices.Contains(existing, ref) {
			t.Created = append(t.Created, ref)
		}
	}
	return refs, err
}

// existing names those of objs that the cluster has.
func (t *Target) existing(ctx context.Context, objs []*unstructured.Unstructured) ([]kube.Ref, error) {
	var refs []kube.Ref
	for _, obj := range objs {
		live, err := t.live(ctx, obj)
		if kube.IsAbsent(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", kube.RefOf(obj), err)
		}
		refs = append(refs, kube.RefOf(live))
	}
	return refs, nil
}

// live returns the cluster's copy of an object, which may name no namespace.
func (t *Target) live(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	ref := kube.RefOf(obj)
	if ref.Namespace == "" {
		ref.Namespace = t.Namespace
	}
	return t.Kube.Get(ctx, ref)
}

// Uninstall removes the operator, and waits until it is gone. As Helm and OLM v0
// do, it leaves CRDs and namespaces.
func (t *Target) Uninstall(ctx context.Context) error {
	if err := t.remove(ctx); err != nil {
		return err
	}
	return t.Kube.WaitGone(ctx, t.removable()...)
}

// Discard is Uninstall for an operator that may be broken: it runs none of the
// chart's hooks, and waits for no finalizer.
func (t *Target) Discard(ctx context.Context) error {
	return t.remove(ctx, "--no-hooks")
}

func (t *Target) remove(ctx context.Context, helmFlags ...string) error {
	helmErr := t.removeHelmRelease(ctx, helmFlags)
	olmErr := t.removeSubscription(ctx)
	deleteErr := t.Kube.Delete(ctx, t.removable()...)
	return errors.Join(helmErr, olmErr, deleteErr)
}

func (t *Target) removeHelmRelease(ctx context.Context, flags []string) error {
	if !t.helmInstalled {
		return nil
	}
	args := append([]string{"uninstall", t.Name, "--ignore-not-found", helmTimeout(ctx)}, flags...)
	if _, err := t.helm(ctx, args...); err != nil {
		return err
	}
	t.helmInstalled = false
	return nil
}

func (t *Target) removeSubscription(ctx context.Context) error {
	if t.subscription == nil {
		return nil
	}
	if err := t.olmInstaller().Uninstall(ctx, *t.subscription); err != nil {
		return err
	}
	t.subscription = nil
	return nil
}

func (t *Target) removable() []kube.Ref {
	refs := slices.DeleteFunc(slices.Clone(t.Created), survivesUninstall)
	slices.Reverse(refs)
	return refs
}

// survivesUninstall reports whether ref is of a kind that uninstalling leaves in place.
func survivesUninstall(ref kube.Ref) bool {
	return isCRD(ref) || ref.GroupKind().String() == "Namespace"
}

func isCRD(ref kube.Ref) bool {
	return ref.GroupKind() == kube.CRD("").GroupKind()
}

// explain leads a failure with any changed selector. The API server's own
// message for one is a dump of Go structs.
func (t *Target) explain(ctx context.Context, r *Rendered, failure error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	for _, obj := range r.Objects {
		if obj.GetAPIVersion() != "apps/v1" {
			continue
		}
		live, err := t.live(ctx, obj)
		if err != nil {
			continue
		}
		if old, updated := selectorOf(live), selectorOf(obj); old != updated {
			failure = fmt.Errorf("the selector of %s changed from %s to %s, and a selector is immutable: "+
				"keep the old one, or rename the %s\n%w", kube.RefOf(live), old, updated, obj.GetKind(), failure)
		}
	}
	return failure
}

func selectorOf(obj *unstructured.Unstructured) string {
	workload, err := kube.As[struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}](obj)
	if err != nil {
		return err.Error()
	}
	return metav1.FormatLabelSelector(workload.Spec.Selector)
}
