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
	return s.Kube.Until(ctx, what, s.look)
}

// look finds the stage that OLM has reached: resolving, unpacking a bundle,
// carrying out an InstallPlan, or starting a CSV.
func (s *subscriber) look(ctx context.Context) (kube.State, error) {
	sub, err := kube.GetAs[v1alpha1.Subscription](ctx, s.Kube, s.subscriptionRef())
	if err != nil {
		return kube.State{}, err
	}
	plans, err := kube.ListAs[v1alpha1.InstallPlan](ctx, s.Kube, ref(v1alpha1.InstallPlanKind, s.namespace, ""), "")
	if err != nil {
		return kube.State{}, err
	}
	// The version to upgrade from need not be healthy: the next may be its cure.
	installed := sub.Status.InstalledCSV
	if installed == s.target.Name || installed != "" && installed != s.initial {
		state, err := s.inspectInstall(ctx, installed, plans)
		if err != nil || !state.Ready || installed == s.target.Name {
			return state, err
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
	position := func(name string) int {
		return slices.IndexFunc(s.channel.Nodes, func(n catalog.Node) bool { return n.Name == name })
	}
	if position(next) < position(s.target.Name) {
		return s.patience.judge(kube.State{Reason: fmt.Sprintf("OLM offers %s instead: it takes the edge that leads furthest in the channel %s; see `kreg catalog graph`", next, s.channel.Channel)}), nil
	}
	s.Log.Infof("approving %s", next)
	err := s.Kube.Merge(ctx, ref(v1alpha1.InstallPlanKind, plan.Namespace, plan.Name), []byte(`{"spec":{"approved":true}}`))
	return planState(plan), err
}

func planState(plan *v1alpha1.InstallPlan) kube.State {
	planRef := ref(v1alpha1.InstallPlanKind, plan.Namespace, plan.Name)
	state := kube.State{Reason: planRef.String() + " is being carried out", Suspects: []kube.Ref{planRef}}
	if plan.Status.Message != "" {
		state.Reason = planRef.String() + ": " + brief.Line(plan.Status.Message)
	}
	if plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed {
		state.Reason, state.Hopeless = planRef.String()+" failed: "+brief.Line(plan.Status.GetCondition(v1alpha1.InstallPlanInstalled).Message), true
	}
	return state
}

func (s *subscriber) inspectResolution(ctx context.Context, sub *v1alpha1.Subscription) (kube.State, error) {
	state := kube.State{Reason: "OLM has not yet resolved the Subscription", Suspects: []kube.Ref{s.subscriptionRef()}}
	holds := func(kind v1alpha1.SubscriptionConditionType) bool {
		return sub.Status.GetCondition(kind).Status == corev1.ConditionTrue
	}
	if holds(v1alpha1.SubscriptionBundleUnpacking) || holds(v1alpha1.SubscriptionBundleUnpackFailed) {
		if unpack, err := s.inspectUnpacking(ctx); err != nil || !unpack.Ready {
			return unpack, err
		}
		state.Reason = "OLM is unpacking the bundle"
	}
	resolution := sub.Status.GetCondition(v1alpha1.SubscriptionResolutionFailed)
	switch {
	case holds(v1alpha1.SubscriptionBundleUnpackFailed):
		state.Reason = "OLM could not unpack the bundle: " + brief.Line(sub.Status.GetCondition(v1alpha1.SubscriptionBundleUnpackFailed).Message)
		return s.patience.judge(state), nil
	case holds(v1alpha1.SubscriptionResolutionFailed) && resolution.Reason == "ConstraintsNotSatisfiable":
		// OLM lists the constraints in a new order at each try.
		state.Reason = resolution.Reason
		state = s.patience.judge(state)
		state.Reason = "OLM cannot resolve the Subscription: " + brief.Line(resolution.Message)
	case holds(v1alpha1.SubscriptionResolutionFailed):
		state.Reason = "OLM resolves nothing while one of the catalogs is unreachable; repair or delete that one: " + brief.Line(resolution.Message)
	}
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
	for _, job := range jobs {
		used := images(&job.Spec.Template.Spec)
		i := slices.IndexFunc(s.request.Content.Bundles, func(b catalog.Bundle) bool { return slices.Contains(used, b.Image) })
		if i < 0 || job.Status.Succeeded > 0 {
			continue
		}
		jobRef.Name = job.Name
		state, err := s.Kube.Inspect(ctx, jobRef)
		state.Reason = "unpacking " + s.request.Content.Bundles[i].Name + ": " + state.Reason
		// A Job tries again with a new pod, which reads the same bytes.
		state.Hopeless = state.Hopeless || job.Status.Failed > 1
		return state, err
	}
	return kube.State{Ready: true}, nil
}
