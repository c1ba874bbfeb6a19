package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kreg-dev/kreg/internal/base/brief"
)

// blameRefusal replaces a workload's vague reason if its last try to make a pod
// was refused. Only a Deployment has a condition for that; the others have events.
func (c *Client) blameRefusal(ctx context.Context, state State, workload metav1.Object, spec *corev1.PodSpec) State {
	events, _ := c.Events(ctx, workload.GetNamespace()) // Without them the wait runs to its limit.
	for _, event := range slices.Backward(events) {
		if event.InvolvedObject.UID != workload.GetUID() {
			continue
		}
		switch event.Reason {
		case "SuccessfulCreate":
			return state
		case "FailedCreate":
			permanent := c.neverAdmitted(ctx, workload.GetNamespace(), spec, event.Message)
			return State{Reason: brief.Line(event.Message), Permanent: permanent}
		}
	}
	return state
}

// neverAdmitted reports whether the refusal of a workload's pods is final.
func (c *Client) neverAdmitted(ctx context.Context, namespace string, spec *corev1.PodSpec, refusal string) bool {
	// A namespace's default account appears by itself.
	account := spec.ServiceAccountName
	if account != "" && account != "default" && strings.Contains(refusal, "serviceaccount") {
		_, err := c.Get(ctx, Ref{"v1", "ServiceAccount", namespace, account})
		return IsAbsent(err)
	}
	return containsAny(refusal, "violates PodSecurity", " is invalid: ")
}
