package olm

import (
	"context"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/operator/catalog"
)

func (s *subscriber) wait(ctx context.Context) error {
	what := fmt.Sprintf("%s in the namespace %s", s.target.Name, s.namespace)
	s.Log.Infof("waiting for %s", what)
	return s.Kube.Until(ctx, what, s.poll)
}

// poll finds the stage that OLM has reached: resolving, unpacking a bundle,
// carrying out an InstallPlan, or starting a CSV.
func (s *subscriber) poll(ctx context.Context) (kube.State, error) {
	sub, err := kube.GetAs[v1alpha1.Subscription](ctx, s.Kube, s.subscriptionRef())
	if err != nil {
		return kube.State{}, err
	}
	plans, err := kube.ListAs[v1alpha1.InstallPlan](ctx, s.Kube, ref(v1alpha1.InstallPlanKind, s.namespace, ""), "")
	if err != nil {
		return kube.State{}, err
	}
	// The version to upgrade from need not be healthy: the next may be its fix.
	installed := sub.Status.InstalledCSV
	atTarget := installed == s.target.Name
	onTheWay := installed != "" && installed != s.initial
	if atTarget || onTheWay {
		state, err := s.inspectInstall(ctx, installed, plans)
		if err != nil {
			return kube.State{}, err
		}
		if atTarget || !state.Ready {
			return state, nil
		}
	}
	if next := sub.Status.CurrentCSV; next != installed && sub.Status.InstallPlanRef != nil {
		for _, plan := range plans {
			if plan.Name == sub.Status.InstallPlanRef.Name {
				return s.advance(ctx, plan, next)
			}
		}
	}
	return s.inspectResolution(ctx, sub)
}

// advance approves a plan that is a step towards the target.
func (s *subscriber) advance(ctx context.Context, plan *v1alpha1.InstallPlan, next string) (kube.State, error) {
	if plan.Spec.Approved {
		return planState(plan), nil
	}
	if s.position(next) < s.position(s.target.Name) {
		reason := fmt.Sprintf("OLM offers %s instead: it takes the edge that leads furthest in the channel %s; "+
			"see `kreg catalog graph`", next, s.channel.Channel)
		return s.grace.observe(kube.State{Reason: reason}), nil
	}
	s.Log.Infof("approving %s", next)
	planRef := ref(v1alpha1.InstallPlanKind, plan.Namespace, plan.Name)
	if err := s.Kube.Merge(ctx, planRef, []byte(`{"spec":{"approved":true}}`)); err != nil {
		return kube.State{}, err
	}
	return planState(plan), nil
}

func planState(plan *v1alpha1.InstallPlan) kube.State {
	planRef := ref(v1alpha1.InstallPlanKind, plan.Namespace, plan.Name)
	state := kube.State{Reason: planRef.String() + " is being carried out", Suspects: []kube.Ref{planRef}}
	if plan.Status.Message != "" {
		state.Reason = planRef.String() + ": " + brief.Line(plan.Status.Message)
	}
	if plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed {
		installed := plan.Status.GetCondition(v1alpha1.InstallPlanInstalled)
		state.Reason = planRef.String() + " failed: " + brief.Line(installed.Message)
		state.Permanent = true
	}
	return state
}

func (s *subscriber) inspectResolution(ctx context.Context, sub *v1alpha1.Subscription) (kube.State, error) {
	state := kube.State{Reason: "OLM has not yet resolved the Subscription", Suspects: []kube.Ref{s.subscriptionRef()}}
	unpacking := sub.Status.GetCondition(v1alpha1.SubscriptionBundleUnpacking)
	unpackFailed := sub.Status.GetCondition(v1alpha1.SubscriptionBundleUnpackFailed)
	resolutionFailed := sub.Status.GetCondition(v1alpha1.SubscriptionResolutionFailed)

	if unpacking.Status == corev1.ConditionTrue || unpackFailed.Status == corev1.ConditionTrue {
		jobs, err := s.inspectUnpacking(ctx)
		if err != nil {
			return kube.State{}, err
		}
		if !jobs.Ready {
			return jobs, nil
		}
		state.Reason = "OLM is unpacking the bundle"
	}
	if unpackFailed.Status == corev1.ConditionTrue {
		state.Reason = "OLM could not unpack the bundle: " + brief.Line(unpackFailed.Message)
		return s.grace.observe(state), nil
	}
	if resolutionFailed.Status != corev1.ConditionTrue {
		return state, nil
	}
	message := brief.Line(resolutionFailed.Message)
	if resolutionFailed.Reason != "ConstraintsNotSatisfiable" {
		state.Reason = "OLM resolves nothing while one of the catalogs is unreachable; repair or delete that one: " + message
		return state, nil
	}
	// OLM lists the constraints in a new order at each try, so the message cannot be what is timed.
	state.Reason = resolutionFailed.Reason
	state = s.grace.observe(state)
	state.Reason = "OLM cannot resolve the Subscription: " + message
	return state, nil
}

// inspectUnpacking looks at the Jobs that unpack this catalog's bundles, whose
// pods alone know why one fails.
func (s *subscriber) inspectUnpacking(ctx context.Context) (kube.State, error) {
	jobRef := kube.Ref{APIVersion: "batch/v1", Kind: "Job", Namespace: s.catalogNamespace}
	jobs, err := kube.ListAs[batchv1.Job](ctx, s.Kube, jobRef, "")
	if err != nil {
		return kube.State{}, err
	}
	// The newest come first, since an older Job may have failed on a bundle that is no longer wanted.
	slices.SortFunc(jobs, func(a, b *batchv1.Job) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	bundles := s.request.Content.Bundles
	for _, job := range jobs {
		used := images(&job.Spec.Template.Spec)
		i := slices.IndexFunc(bundles, func(b catalog.Bundle) bool { return slices.Contains(used, b.Image) })
		if i < 0 || job.Status.Succeeded > 0 {
			continue
		}
		jobRef.Name = job.Name
		state, err := s.Kube.Inspect(ctx, jobRef)
		if err != nil {
			return kube.State{}, err
		}
		state.Reason = "unpacking " + bundles[i].Name + ": " + state.Reason
		// A Job tries again with a new pod, which reads the same bytes.
		if job.Status.Failed > 1 {
			state.Permanent = true
		}
		return state, nil
	}
	return kube.State{Ready: true}, nil
}
