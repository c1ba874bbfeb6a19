package kube

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	kindPod         = "Pod"
	kindDeployment  = "Deployment.apps"
	kindStatefulSet = "StatefulSet.apps"
	kindDaemonSet   = "DaemonSet.apps"
	kindJob         = "Job.batch"
	kindCRD         = "CustomResourceDefinition.apiextensions.k8s.io"
	kindAPIService  = "APIService.apiregistration.k8s.io"
	kindValidating  = "ValidatingWebhookConfiguration.admissionregistration.k8s.io"
	kindMutating    = "MutatingWebhookConfiguration.admissionregistration.k8s.io"
)

// IsWorkload reports whether ref is a pod or something that runs pods.
func IsWorkload(ref Ref) bool {
	workloads := []string{kindPod, kindDeployment, kindStatefulSet, kindDaemonSet, kindJob}
	return slices.Contains(workloads, ref.GroupKind().String())
}

// Inspect reads the state of an object. Workloads, CRDs, APIServices and webhook
// configurations are judged as Wait judges them; anything else is ready if it exists.
func (c *Client) Inspect(ctx context.Context, ref Ref) (State, error) {
	obj, err := c.Get(ctx, ref)
	if IsAbsent(err) {
		return State{Reason: ref.String() + " does not exist"}, nil
	}
	if err != nil {
		return State{}, err
	}
	inspect := c.inspector(ref)
	if inspect == nil {
		return State{Ready: true}, nil
	}
	state, err := inspect(ctx, obj)
	if !slices.Contains(state.Suspects, ref) {
		state.Suspects = slices.Insert(state.Suspects, 0, ref)
	}
	return state, err
}

type inspectFunc func(context.Context, *unstructured.Unstructured) (State, error)

func (c *Client) inspector(ref Ref) inspectFunc {
	switch ref.GroupKind().String() {
	case kindPod:
		return typed(c.inspectPod)
	case kindDeployment:
		return typed(c.inspectDeployment)
	case kindStatefulSet:
		return typed(c.inspectStatefulSet)
	case kindDaemonSet:
		return typed(c.inspectDaemonSet)
	case kindJob:
		return typed(c.inspectJob)
	case kindCRD:
		return typed(c.inspectCRD)
	case kindValidating, kindMutating:
		return typed(c.inspectWebhooks)
	case kindAPIService:
		return inspectAPIService
	default:
		return nil
	}
}

func typed[T any](inspect func(context.Context, *T) (State, error)) inspectFunc {
	return func(ctx context.Context, obj *unstructured.Unstructured) (State, error) {
		value, err := As[T](obj)
		if err != nil {
			return State{}, err
		}
		return inspect(ctx, value)
	}
}

func inspectAPIService(_ context.Context, obj *unstructured.Unstructured) (State, error) {
	available, ok := FindCondition(obj, "Available")
	if !ok {
		return State{Reason: "it has no Available condition yet"}, nil
	}
	return State{Ready: available.Status == "True", Reason: available.String()}, nil
}
