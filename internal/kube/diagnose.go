package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/base/brief"
)

const (
	shownEvents   = 5
	shownLogLines = 10
	shownLineSize = 500
)

// Diagnose describes what is wrong with each object, as indented lines: failing
// conditions, warning events and, for a pod, its containers' last output.
func (c *Client) Diagnose(ctx context.Context, refs ...Ref) string {
	var text strings.Builder
	for _, ref := range refs {
		obj, err := c.Get(ctx, ref)
		if err != nil {
			continue
		}
		lines := c.evidence(ctx, obj)
		if len(lines) > 0 {
			fmt.Fprintf(&text, "  %s\n", ref)
		}
		for _, line := range lines {
			if len(line) > shownLineSize {
				line = strings.ToValidUTF8(line[:shownLineSize], "") + "…"
			}
			fmt.Fprintf(&text, "    %s\n", line)
		}
	}
	return text.String()
}

func (c *Client) evidence(ctx context.Context, obj *unstructured.Unstructured) []string {
	var conditions, containers []string
	if obj.GetKind() == kindPod {
		if pod, err := As[corev1.Pod](obj); err == nil {
			containers = c.containerEvidence(ctx, pod)
		}
	}
	for _, condition := range Conditions(obj) {
		// A pod has several conditions that say the same as Ready.
		redundant := len(containers) > 0 && condition.Type != string(corev1.PodReady)
		if condition.failing() && !redundant {
			conditions = append(conditions, "condition "+condition.String())
		}
	}
	return slices.Concat(conditions, c.lastWarnings(ctx, obj), containers)
}

func (c *Client) lastWarnings(ctx context.Context, obj *unstructured.Unstructured) []string {
	events, _ := c.Events(ctx, obj.GetNamespace()) // They only add to a diagnosis.
	var warnings []string
	for _, event := range events {
		if event.InvolvedObject.UID != obj.GetUID() || event.Type != corev1.EventTypeWarning {
			continue
		}
		line := "event " + event.Reason + ": " + brief.Line(event.Message)
		if !slices.Contains(warnings, line) {
			warnings = append(warnings, line)
		}
	}
	return warnings[max(0, len(warnings)-shownEvents):]
}

func (c *Client) containerEvidence(ctx context.Context, pod *corev1.Pod) []string {
	var lines []string
	statuses := unreadyContainers(pod)
	if len(statuses) == 0 {
		statuses = pod.Status.ContainerStatuses
	}
	for _, status := range statuses {
		problem := "is ready"
		if !status.Ready {
			problem, _ = c.containerProblem(ctx, status)
		}
		lines = append(lines, "container "+status.Name+" "+problem)
		opts := LogOptions{Container: status.Name, Lines: shownLogLines}
		log, _ := c.Logs(ctx, PodRef(pod), opts)
		if log == "" && status.RestartCount > 0 {
			opts.Previous = true
			log, _ = c.Logs(ctx, PodRef(pod), opts)
		}
		for line := range strings.Lines(log) {
			lines = append(lines, "  | "+strings.TrimRight(line, "\r\n"))
		}
	}
	return lines
}

// Events returns the events of a namespace, or of all namespaces, oldest first.
func (c *Client) Events(ctx context.Context, namespace string) ([]*corev1.Event, error) {
	events, err := ListAs[corev1.Event](ctx, c, Ref{APIVersion: "v1", Kind: "Event", Namespace: namespace}, "")
	slices.SortStableFunc(events, func(a, b *corev1.Event) int { return EventTime(a).Compare(EventTime(b)) })
	return events, err
}

// EventTime is when an event last happened, whichever of the two event APIs wrote it.
func EventTime(event *corev1.Event) time.Time {
	if event.LastTimestamp.IsZero() {
		return event.EventTime.Time
	}
	return event.LastTimestamp.Time
}
