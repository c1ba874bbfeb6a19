package kube

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/base/brief"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	unobserved         = "its controller has not seen the latest change"
)

func (c *Client) inspectDeployment(ctx context.Context, deployment *appsv1.Deployment) (State, error) {
	status := deployment.Status
	if status.ObservedGeneration < deployment.Generation {
		return State{Reason: unobserved}, nil
	}
	want := replicas(deployment.Spec.Replicas)
	updated, available := status.UpdatedReplicas, status.AvailableReplicas
	if updated >= want && status.Replicas == updated && available >= want {
		return c.settled(ctx, deployment)
	}
	pods, err := c.selectPods(ctx, deployment.Namespace, deployment.Spec.Selector)
	if err != nil {
		return State{}, err
	}

	// Only the newest pods count: the rollout may be the fix for the old ones.
	sets, err := c.newestReplicaSets(ctx, deployment)
	if err != nil {
		return State{}, err
	}
	state := State{Reason: fmt.Sprintf("%d of %d replicas are up to date, and %d are available", updated, want, available)}
	for _, set := range sets {
		inSet := func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, set) }
		state.Suspects = append(state.Suspects, Ref{"apps/v1", "ReplicaSet", set.Namespace, set.Name})
		state = c.blamePods(ctx, state, pods, inSet)
	}
	for _, condition := range status.Conditions {
		switch {
		case condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue:
			state.Reason = brief.Line(condition.Message)
			state.Permanent = c.neverAdmitted(ctx, deployment.Namespace, &deployment.Spec.Template.Spec, condition.Message)
		case condition.Reason == "ProgressDeadlineExceeded":
			state.Permanent = true
		}
	}
	return state, nil
}

func (c *Client) newestReplicaSets(ctx context.Context, deployment *appsv1.Deployment) ([]*appsv1.ReplicaSet, error) {
	collection := Ref{APIVersion: "apps/v1", Kind: "ReplicaSet", Namespace: deployment.Namespace}
	sets, err := ListAs[appsv1.ReplicaSet](ctx, c, collection, metav1.FormatLabelSelector(deployment.Spec.Selector))
	if err != nil {
		return nil, err
	}
	revision := deployment.Annotations[revisionAnnotation]
	return slices.DeleteFunc(sets, func(set *appsv1.ReplicaSet) bool {
		return !metav1.IsControlledBy(set, deployment) || set.Annotations[revisionAnnotation] != revision
	}), nil
}

func (c *Client) inspectStatefulSet(ctx context.Context, set *appsv1.StatefulSet) (State, error) {
	if set.Status.ObservedGeneration < set.Generation {
		return State{Reason: unobserved}, nil
	}
	want := replicas(set.Spec.Replicas)
	updated, ready := set.Status.UpdatedReplicas, set.Status.ReadyReplicas
	if updated >= replicasToUpdate(set) && ready >= want {
		return State{Ready: true}, nil
	}
	pods, err := c.selectPods(ctx, set.Namespace, set.Spec.Selector)
	if err != nil {
		return State{}, err
	}
	isCurrent := func(pod *corev1.Pod) bool {
		return metav1.IsControlledBy(pod, set) && pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
	}
	state := State{Reason: fmt.Sprintf("%d of %d replicas are up to date, and %d are ready", updated, want, ready)}
	state = c.blameRefusal(ctx, state, set, &set.Spec.Template.Spec)
	return c.blamePods(ctx, state, pods, isCurrent), nil
}

// replicasToUpdate is how many pods the controller replaces by itself.
func replicasToUpdate(set *appsv1.StatefulSet) int32 {
	strategy := set.Spec.UpdateStrategy
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return 0
	}
	if strategy.RollingUpdate != nil && strategy.RollingUpdate.Partition != nil {
		return replicas(set.Spec.Replicas) - *strategy.RollingUpdate.Partition
	}
	return replicas(set.Spec.Replicas)
}

func (c *Client) inspectDaemonSet(ctx context.Context, set *appsv1.DaemonSet) (State, error) {
	if set.Status.ObservedGeneration < set.Generation {
		return State{Reason: unobserved}, nil
	}
	want := set.Status.DesiredNumberScheduled
	updated, available := set.Status.UpdatedNumberScheduled, set.Status.NumberAvailable
	onDelete := set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	if (updated >= want || onDelete) && available >= want {
		return State{Ready: true}, nil
	}
	pods, err := c.selectPods(ctx, set.Namespace, set.Spec.Selector)
	if err != nil {
		return State{}, err
	}
	isCurrent := func(pod *corev1.Pod) bool {
		generation := set.Annotations[appsv1.DeprecatedTemplateGeneration]
		return metav1.IsControlledBy(pod, set) && pod.Labels["pod-template-generation"] == generation
	}
	state := State{Reason: fmt.Sprintf("%d of %d pods are up to date, and %d are available", updated, want, available)}
	state = c.blameRefusal(ctx, state, set, &set.Spec.Template.Spec)
	return c.blamePods(ctx, state, pods, isCurrent), nil
}

func (c *Client) inspectJob(ctx context.Context, job *batchv1.Job) (State, error) {
	var failure string
	for _, condition := range job.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		switch condition.Type {
		case batchv1.JobComplete:
			return State{Ready: true}, nil
		case batchv1.JobFailed:
			failure = "the job failed: " + brief.Line(condition.Message)
		}
	}
	pods, err := c.selectPods(ctx, job.Namespace, job.Spec.Selector)
	if err != nil {
		return State{}, err
	}
	state := State{Reason: "the job has not completed"}
	state = c.blameRefusal(ctx, state, job, &job.Spec.Template.Spec)
	state = c.blamePods(ctx, state, pods, func(*corev1.Pod) bool { return true })
	if failure != "" {
		state.Reason = failure
		state.Permanent = true
	}
	return state, nil
}

// settled holds a finished rollout back while an old pod is still stopping,
// since that pod goes on reconciling objects and answering webhooks.
func (c *Client) settled(ctx context.Context, deployment *appsv1.Deployment) (State, error) {
	ref := Deployment(deployment.Namespace, deployment.Name)
	pods, err := c.ownedPods(ctx, ref, deployment.Spec.Selector)
	if err != nil {
		return State{}, err
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil && pod.Status.Phase == corev1.PodRunning {
			return State{Reason: "the old pod " + pod.Name + " is still stopping", Suspects: []Ref{PodRef(pod)}}, nil
		}
	}
	return State{Ready: true}, nil
}

// blamePods replaces a workload's vague reason with that of its worst current pod.
func (c *Client) blamePods(ctx context.Context, state State, pods []*corev1.Pod, current func(*corev1.Pod) bool) State {
	var worst State
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || !current(pod) {
			continue
		}
		podState := c.podState(ctx, pod)
		worse := worst.Reason == "" || (podState.Permanent && !worst.Permanent)
		if !podState.Ready && worse {
			worst = podState
		}
	}
	if worst.Reason == "" {
		return state
	}
	worst.Suspects = slices.Concat(state.Suspects, worst.Suspects)
	return worst
}

// Pods returns the pods that a workload owns, or the pod that ref is.
func (c *Client) Pods(ctx context.Context, ref Ref) ([]*corev1.Pod, error) {
	obj, err := c.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	if ref.GroupKind().String() == kindPod {
		pod, err := As[corev1.Pod](obj)
		if err != nil {
			return nil, err
		}
		return []*corev1.Pod{pod}, nil
	}
	fields, _, _ := unstructured.NestedMap(obj.Object, "spec", "selector")
	selector, err := As[metav1.LabelSelector](&unstructured.Unstructured{Object: fields})
	if err != nil || selector.Size() == 0 {
		return nil, fmt.Errorf("%s selects no pods", ref)
	}
	return c.ownedPods(ctx, ref, selector)
}

func (c *Client) selectPods(
	ctx context.Context, namespace string, labels *metav1.LabelSelector,
) ([]*corev1.Pod, error) {
	if labels == nil {
		return nil, nil
	}
	return c.ListPods(ctx, namespace, metav1.FormatLabelSelector(labels))
}

// ListPods returns the pods of a namespace that match a label selector, which may be empty.
func (c *Client) ListPods(ctx context.Context, namespace, selector string) ([]*corev1.Pod, error) {
	return ListAs[corev1.Pod](ctx, c, Ref{APIVersion: "v1", Kind: kindPod, Namespace: namespace}, selector)
}

func replicas(field *int32) int32 {
	if field == nil {
		return 1
	}
	return *field
}
