package upgrade

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

// podSet is a workload as it was before a hop.
type podSet struct {
	template map[string]any
	pods     []*corev1.Pod
}

// rememberPods records the workloads that the next release must not restart.
func (r *pathRun) rememberPods(ctx context.Context, hop int) error {
	r.podsBefore = map[string]*podSet{}
	for _, check := range r.checksAt(hop) {
		if check.NotRestarted == "" {
			continue
		}
		if err := r.rememberWorkload(ctx, hop, check); err != nil {
			return fmt.Errorf("the check %q needs its workload to run before the upgrade: %w", check.Name, err)
		}
	}
	return nil
}

func (r *pathRun) rememberWorkload(ctx context.Context, hop int, check plan.Check) error {
	ref, err := r.locate(ctx, hop, check)
	if err != nil {
		return err
	}
	r.podsBefore[check.Name], err = r.readPods(ctx, ref)
	return err
}

func (r *pathRun) readPods(ctx context.Context, ref kube.Ref) (*podSet, error) {
	obj, err := r.kube.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	pods, err := r.kube.Pods(ctx, ref)
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	template, _, _ := unstructured.NestedMap(obj.Object, "spec", "template")
	return &podSet{template: template, pods: pods}, nil
}

// restartState asks only that the workload is ready where there has been no hop.
func (r *pathRun) restartState(ctx context.Context, hop int, check plan.Check, ref kube.Ref) (kube.State, error) {
	if hop == 0 {
		return r.kube.Inspect(ctx, ref)
	}
	now, err := r.readPods(ctx, ref)
	if kube.IsAbsent(err) {
		return kube.State{Reason: ref.String() + " was deleted", Permanent: true}, nil
	}
	if err != nil {
		return kube.State{}, err
	}
	if how := restart(r.podsBefore[check.Name], now); how != "" {
		return kube.State{Reason: ref.String() + " was restarted: " + how, Permanent: true, Suspects: []kube.Ref{ref}}, nil
	}
	return r.kube.Inspect(ctx, ref)
}

func restart(before, now *podSet) string {
	// A changed template tells of a restart before any pod has gone.
	if loss := firstLoss(".spec.template", before.template, now.template); loss != "" {
		return loss
	}
	if asJSON(before.template) != asJSON(now.template) {
		return "its pod template gained a field"
	}
	for _, old := range before.pods {
		i := slices.IndexFunc(now.pods, func(pod *corev1.Pod) bool { return pod.UID == old.UID })
		if i < 0 {
			return "its pod " + old.Name + " is gone"
		}
		if restarts(now.pods[i]) > restarts(old) {
			return "a container of its pod " + old.Name + " started again"
		}
	}
	return ""
}

func restarts(pod *corev1.Pod) int32 {
	var total int32
	for _, status := range kube.ContainerStatuses(pod) {
		total += status.RestartCount
	}
	return total
}
