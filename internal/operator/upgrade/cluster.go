package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kreg-dev/kreg/internal/kube"
)

// minCleanUpTime holds whatever the plan's time-out is: a namespace goes slowly.
const minCleanUpTime = 3 * time.Minute

func (r *pathRun) connect(ctx context.Context) error {
	opts := r.Kube
	if r.Clusters != nil {
		name, err := r.Clusters.Create(ctx, r.kubeconfig)
		if err != nil {
			return err
		}
		r.cluster = name
		opts.Kubeconfig = r.kubeconfig
		opts.Context = ""
	}
	client, err := kube.Connect(opts)
	if err != nil {
		return err
	}
	if err := client.WriteKubeconfig(r.kubeconfig, r.Plan.Namespace); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, max(r.Plan.Timeout, minCleanUpTime))
	defer cancel()
	crds, err := client.List(ctx, kube.CRD(""), "")
	if err != nil {
		return fmt.Errorf("the cluster of %s: %w", client.Context, err)
	}
	for _, crd := range crds {
		r.foreignCRDs = append(r.foreignCRDs, crd.GetName())
	}
	r.kube = client
	r.operator = r.target(r.Plan.Namespace, r.Plan.Name)
	r.sampler = r.target(r.Plan.Namespace, "")
	return r.operator.EnsureNamespace(ctx)
}

// cleanUp deletes the path's cluster, or else all that it put in a shared one
// but for the set-up. The operator may be broken or gone, so it relies on nothing.
func (r *pathRun) cleanUp(ctx context.Context) error {
	if r.cluster != "" {
		return r.Clusters.Delete(ctx, r.cluster, r.kubeconfig)
	}
	if r.kube == nil {
		return nil
	}
	// Webhooks go with the operator, and would otherwise refuse the patches below.
	errs := []error{r.operator.Discard(ctx)}
	for _, name := range r.ownCRDs {
		errs = append(errs, r.purgeCRD(ctx, name))
	}
	for _, ref := range r.sampler.Created {
		if err := r.removeFinalizers(ctx, ref); !kube.IsAbsent(err) {
			errs = append(errs, err)
		}
	}
	made := slices.Concat(r.sampler.Created, r.operator.Created)
	errs = append(errs, r.kube.Delete(ctx, made...))
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return r.kube.WaitGone(ctx, made...)
}

func (r *pathRun) removeFinalizers(ctx context.Context, ref kube.Ref) error {
	return r.kube.Merge(ctx, ref, []byte(`{"metadata":{"finalizers":null}}`))
}

// purgeCRD deletes a CRD that would hang: with its conversion webhook gone its
// objects cannot be listed, and nothing is left to lift their finalizers.
func (r *pathRun) purgeCRD(ctx context.Context, name string) error {
	ref := kube.CRD(name)
	return r.kube.Until(ctx, "the deletion of "+ref.String(), func(ctx context.Context) (kube.State, error) {
		crd, err := kube.GetAs[definition](ctx, r.kube, ref)
		if kube.IsAbsent(err) {
			return kube.State{Ready: true}, nil
		}
		if err != nil {
			return kube.State{}, err
		}
		if crd.Spec.Conversion != nil && crd.Spec.Conversion.Webhook != nil {
			err = r.kube.Merge(ctx, ref, []byte(`{"spec":{"conversion":{"strategy":"None","webhook":null}}}`))
			return kube.State{Reason: "it still has a conversion webhook"}, err
		}
		objs, err := r.objectsOf(ctx, crd, nil)
		errs := []error{err}
		for _, obj := range objs {
			if len(obj.GetFinalizers()) > 0 {
				errs = append(errs, r.removeFinalizers(ctx, kube.RefOf(obj)))
			}
		}
		errs = append(errs, r.kube.Delete(ctx, ref))
		return kube.State{Reason: "it still exists", Suspects: []kube.Ref{ref}}, errors.Join(errs...)
	})
}
