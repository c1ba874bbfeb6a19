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

func (c *Client) inspectDeployment(ctx context.Context, d *appsv1.Deployment) (State, error) {
	if d.Status.ObservedGeneration < d.Generation {
		return State{Reason: unobserved}, nil
	}
	pods, err := c.selectPods(ctx, d.Namespace, d.Spec.Selector)
	if err != nil {
		return State{}, err
	}
	want, status := replicas(d.Spec.Replicas), d.Status
	if status.UpdatedReplicas >= want && status.Replicas == status.UpdatedReplicas && status.AvailableReplicas >= want {
		return settled(pods), nil
	}
	sets, err := ListAs[appsv1.ReplicaSet](ctx, c, Ref{APIVersion: "apps/v1", Kind: "ReplicaSet", Namespace: d.Namespace}, metav1.FormatLabelSelector(d.Spec.Selector))
	if err != nil {
		return State{}, err
	}
	state := State{Reason: fmt.Sprintf("%d of %d replicas are up to date, and %d are available", status.UpdatedReplicas, want, status.AvailableReplicas)}
	// Only the newest pods count: the rollout may be the cure for the old ones.
	for _, set := range sets {
		if metav1.IsControlledBy(set, d) && set.Annotations[revisionAnnotation] == d.Annotations[revisionAnnotation] {
			state.Suspects = append(state.Suspects, Ref{"apps/v1", "ReplicaSet", set.Namespace, set.Name})
			state = c.blamePods(ctx, state, pods, func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, set) })
		}
	}
	for _, condition := range status.Conditions {
		switch {
		case condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue:
			state.Reason = brief.Line(condition.Message)
			state.Hopeless = c.neverAdmitted(ctx, d.Namespace, &d.Spec.Template.Spec, condition.Message)
		case condition.Reason == "ProgressDeadlineExceeded":
			state.Hopeless = true
		}
	}
	return state, nil
}

func (c *Client) inspectStatefulSet(ctx context.Context, s *appsv1.StatefulSet) (State, error) {
	if s.Status.ObservedGeneration < s.Generation {
		return State{Reason: unobserved}, nil
	}
	want := replicas(s.Spec.Replicas)
	updated := want
	if strategy := s.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		updated = 0
	} else if strategy.RollingUpdate != nil && strategy.RollingUpdate.Partition != nil {
		updated -= *strategy.RollingUpdate.Partition
	}
	if s.Status.UpdatedReplicas >= updated && s.Status.ReadyReplicas >= want {
		return State{Ready: true}, nil
	}
	pods, err := c.selectPods(ctx, s.Namespace, s.Spec.Selector)
	state := State{Reason: fmt.Sprintf("%d of %d replicas are up to date, and %d are ready", s.Status.UpdatedReplicas, want, s.Status.ReadyReplicas)}
	return c.blamePods(ctx, c.blameRefusal(ctx, state, s, &s.Spec.Template.Spec), pods, func(pod *corev1.Pod) bool {
		return pod.Labels[appsv1.StatefulSetRevisionLabel] == s.Status.UpdateRevision
	}), err
}

func (c *Client) inspectDaemonSet(ctx context.Context, d *appsv1.DaemonSet) (State, error) {
	if d.Status.ObservedGeneration < d.Generation {
		return State{Reason: unobserved}, nil
	}
	want := d.Status.DesiredNumberScheduled
	updated := d.Status.UpdatedNumberScheduled >= want || d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	if updated && d.Status.NumberAvailable >= want {
		return State{Ready: true}, nil
	}
	pods, err := c.selectPods(ctx, d.Namespace, d.Spec.Selector)
	state := State{Reason: fmt.Sprintf("%d of %d pods are up to date, and %d are available", d.Status.UpdatedNumberScheduled, want, d.Status.NumberAvailable)}
	return c.blamePods(ctx, c.blameRefusal(ctx, state, d, &d.Spec.Template.Spec), pods, func(pod *corev1.Pod) bool {
		return pod.Labels["pod-template-generation"] == d.Annotations[appsv1.DeprecatedTemplateGeneration]
	}), err
}

func (c *Client) inspectJob(ctx context.Context, job *batchv1.Job) (State, error) {
	var failure string
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return State{Ready: true}, nil
		case condition.Type == batchv1.JobFailed:
			failure = "the job failed: " + brief.Line(condition.Message)
		}
	}
	pods, err := c.selectPods(ctx, job.Namespace, job.Spec.Selector)
	state := c.blameRefusal(ctx, State{Reason: "the job has not completed"}, job, &job.Spec.Template.Spec)
	state = c.blamePods(ctx, state, pods, func(*corev1.Pod) bool { return true })
	if failure != "" {
		state.Reason, state.Hopeless = failure, true
	}
	return state, err
}

// settled holds a finished rollout back while an old pod is still stopping,
// since that pod goes on reconciling objects and answering webhooks.
func settled(pods []*corev1.Pod) State {
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil && pod.Status.Phase == corev1.PodRunning {
			return State{Reason: "the old pod " + pod.Name + " is still stopping", Suspects: []Ref{PodRef(pod)}}
		}
	}
	return State{Ready: true}
}

// blamePods replaces a workload's vague reason with that of its worst current pod.
func (c *Client) blamePods(ctx context.Context, state State, pods []*corev1.Pod, current func(*corev1.Pod) bool) State {
	var worst State
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || !current(pod) {
			continue
		}
		podState := c.podState(ctx, pod)
		if !podState.Ready && (worst.Reason == "" || podState.Hopeless && !worst.Hopeless) {
			worst = podState
		}
	}
	if worst.Reason == "" {
		return state
	}
	worst.Suspects = slices.Concat(state.Suspects, worst.Suspects)
	return worst
}

// Pods returns the pods that a workload selects, or the pod that ref is.
func (c *Client) Pods(ctx context.Context, ref Ref) ([]*corev1.Pod, error) {
	obj, err := c.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	if ref.GroupKind().String() == kindPod {
		pod, err := As[corev1.Pod](obj)
		return []*corev1.Pod{pod}, err
	}
	fields, _, _ := unstructured.NestedMap(obj.Object, "spec", "selector")
	selector, err := As[metav1.LabelSelector](&unstructured.Unstructured{Object: fields})
	if err != nil || selector.Size() == 0 {
		return nil, fmt.Errorf("%s selects no pods", ref)
	}
	return c.selectPods(ctx, ref.Namespace, selector)
}

func (c *Client) selectPods(ctx context.Context, namespace string, selector *metav1.LabelSelector) ([]*corev1.Pod, error) {
	if selector == nil {
		return nil, nil
	}
	return ListAs[corev1.Pod](ctx, c, Ref{APIVersion: "v1", Kind: kindPod, Namespace: namespace}, metav1.FormatLabelSelector(selector))
}

func replicas(field *int32) int32 {
	if field == nil {
		return 1
	}
	return *field
}
