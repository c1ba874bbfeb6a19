package kube

import (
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
	state.Hopeless = state.Hopeless || pod.Status.Phase == corev1.PodFailed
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
		reason, hopeless := c.containerTrouble(ctx, status)
		if i == 0 || hopeless && !state.Hopeless {
			state.Reason, state.Hopeless = "container "+status.Name+" "+reason, hopeless
		}
	}
	return state
}

func unreadyContainers(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.DeleteFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(status corev1.ContainerStatus) bool {
		finished := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0 && status.RestartCount == 0
		return status.Ready || finished
	})
}

// containerTrouble completes the sentence "container NAME ...".
func (c *Client) containerTrouble(ctx context.Context, status corev1.ContainerStatus) (reason string, hopeless bool) {
	exit := status.State.Terminated
	if exit == nil {
		exit = status.LastTerminationState.Terminated
	}
	waiting := status.State.Waiting
	switch {
	case waiting != nil && containsAny(waiting.Reason, "ErrImage", "ImagePull", "InvalidImageName"):
		return c.pullTrouble(ctx, status.Image, waiting)
	case exit != nil && exit.Reason == "StartError":
		return "cannot start: " + brief.Line(exit.Message), containsAny(exit.Message, "no such file", "not found in $PATH", "permission denied")
	case waiting != nil && strings.HasPrefix(waiting.Reason, "CreateContainer"):
		return "cannot be created: " + brief.Line(waiting.Message), containsAny(waiting.Message, "no command specified", "runAsNonRoot")
	case exit != nil && status.RestartCount > 0:
		reason = fmt.Sprintf("keeps crashing: exit code %d (%s), restart count %d", exit.ExitCode, exit.Reason, status.RestartCount)
		return reason, status.RestartCount >= crashLimit && status.State.Running == nil
	case exit != nil:
		return fmt.Sprintf("crashed with exit code %d (%s)", exit.ExitCode, exit.Reason), false
	case waiting != nil:
		return "has not started (" + waiting.Reason + ")", false
	default:
		return "is running but does not pass its readiness probe", false
	}
}

func (c *Client) pullTrouble(ctx context.Context, image string, waiting *corev1.ContainerStateWaiting) (reason string, hopeless bool) {
	reason = "cannot pull " + image + ": "
	if c.opts.Refused != nil {
		if why := c.opts.Refused(ctx, image); why != "" {
			return reason + "kreg refused it: " + why, true
		}
	}
	hopeless = waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull" ||
		containsAny(waiting.Message, ": not found", "no match for platform")
	return reason + brief.Line(waiting.Message), hopeless
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
