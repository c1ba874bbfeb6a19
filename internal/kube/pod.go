package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/internal/base/brief"
)

// crashLimit is the number of restarts after which a crash counts as final.
// An operator that starts ahead of its CRDs or its certificate needs one or two.
const crashLimit = 3

// PodRef names pod.
func PodRef(pod *corev1.Pod) Ref {
	return Ref{"v1", kindPod, pod.Namespace, pod.Name}
}

func (c *Client) inspectPod(ctx context.Context, pod *corev1.Pod) (State, error) {
	state := c.podState(ctx, pod)
	if pod.Status.Phase == corev1.PodFailed {
		state.Permanent = true
	}
	return state, nil
}

func (c *Client) podState(ctx context.Context, pod *corev1.Pod) State {
	if pod.Status.Phase == corev1.PodSucceeded {
		return State{Ready: true}
	}
	state := State{Reason: "pod " + pod.Name + " is not ready", Suspects: []Ref{PodRef(pod)}}
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue:
			return State{Ready: true}
		case condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse:
			state.Reason = "pod " + pod.Name + " cannot be scheduled: " + brief.Line(condition.Message)
		}
	}
	for i, status := range unreadyContainers(pod) {
		reason, permanent := c.containerProblem(ctx, status)
		if i == 0 || (permanent && !state.Permanent) {
			state.Reason = "container " + status.Name + " " + reason
			state.Permanent = permanent
		}
	}
	return state
}

func unreadyContainers(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.DeleteFunc(ContainerStatuses(pod), func(status corev1.ContainerStatus) bool {
		finished := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0 && status.RestartCount == 0
		return status.Ready || finished
	})
}

// ContainerStatuses returns the statuses of a pod's init containers, and then of its others.
func ContainerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// containerProblem completes the sentence "container NAME ...".
func (c *Client) containerProblem(ctx context.Context, status corev1.ContainerStatus) (reason string, permanent bool) {
	exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	waiting := status.State.Waiting
	switch {
	case waiting != nil && containsAny(waiting.Reason, "ErrImage", "ImagePull", "InvalidImageName"):
		return c.pullProblem(ctx, status)
	case exit != nil && exit.Reason == "StartError":
		permanent = containsAny(exit.Message, "no such file", "not found in $PATH", "permission denied")
		return "cannot start: " + brief.Line(exit.Message), permanent
	case waiting != nil && strings.HasPrefix(waiting.Reason, "CreateContainer"):
		permanent = containsAny(waiting.Message, "no command specified", "runAsNonRoot")
		return "cannot be created: " + brief.Line(waiting.Message), permanent
	case exit != nil && status.RestartCount > 0:
		restarts := status.RestartCount
		reason = fmt.Sprintf("keeps crashing: exit code %d (%s), restart count %d", exit.ExitCode, exit.Reason, restarts)
		permanent = restarts >= crashLimit && status.State.Running == nil
		return reason, permanent
	case exit != nil:
		return fmt.Sprintf("crashed with exit code %d (%s)", exit.ExitCode, exit.Reason), false
	case waiting != nil:
		return "has not started (" + waiting.Reason + ")", false
	default:
		return "is running but does not pass its readiness probe", false
	}
}

func (c *Client) pullProblem(ctx context.Context, status corev1.ContainerStatus) (reason string, permanent bool) {
	reason = "cannot pull " + status.Image + ": "
	if why := c.Refused(ctx, status.Image); why != "" {
		return reason + "kreg refused it: " + why, true
	}
	waiting := status.State.Waiting
	neverPulled := waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull"
	missing := containsAny(waiting.Message, ": not found", "no match for platform")
	return reason + brief.Line(waiting.Message), neverPulled || missing
}

// Refused says why kreg refused to serve an image. It returns "" if kreg did not.
func (c *Client) Refused(ctx context.Context, image string) string {
	if c.opts.Refused == nil {
		return ""
	}
	return c.opts.Refused(ctx, image)
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
