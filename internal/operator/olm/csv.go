package olm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/kube"
)

// inspectInstall judges a CSV together with the InstallPlan that made it, and
// the dependencies that came in that plan.
func (s *subscriber) inspectInstall(
	ctx context.Context, name string, plans []*v1alpha1.InstallPlan,
) (kube.State, error) {
	members := []string{name}
	if plan := latestApproved(plans, name); plan != nil {
		if plan.Status.Phase != v1alpha1.InstallPlanPhaseComplete {
			return planState(plan), nil
		}
		members = plan.Spec.ClusterServiceVersionNames
	}
	worst := kube.State{Ready: true}
	for _, member := range members {
		csv, err := s.getCSV(ctx, s.csvRef(member))
		if kube.IsAbsent(err) && member != name {
			continue // The dependency has been upgraded since.
		}
		if err != nil {
			return kube.State{}, err
		}
		state, err := s.inspectCSV(ctx, csv)
		if err != nil {
			return kube.State{}, err
		}
		if state.Permanent {
			return state, nil
		}
		if worst.Ready {
			worst = state
		}
	}
	return worst, nil
}

// latestApproved returns the newest approved plan that installs a CSV, or nil.
func latestApproved(plans []*v1alpha1.InstallPlan, csv string) *v1alpha1.InstallPlan {
	var latest *v1alpha1.InstallPlan
	for _, plan := range plans {
		if !plan.Spec.Approved || !slices.Contains(plan.Spec.ClusterServiceVersionNames, csv) {
			continue
		}
		if latest == nil || plan.Spec.Generation > latest.Spec.Generation {
			latest = plan
		}
	}
	return latest
}

func (in Installer) getCSV(ctx context.Context, ref kube.Ref) (*v1alpha1.ClusterServiceVersion, error) {
	return kube.GetAs[v1alpha1.ClusterServiceVersion](ctx, in.Kube, ref)
}

// inspectCSV prefers what the Deployments say, since a CSV only ever reports
// that one "does not have minimum availability".
func (s *subscriber) inspectCSV(ctx context.Context, csv *v1alpha1.ClusterServiceVersion) (kube.State, error) {
	status := csv.Status
	state := kube.State{
		Reason:   fmt.Sprintf("%s is %s (%s): %s", csv.Name, status.Phase, status.Reason, brief.Line(status.Message)),
		Suspects: []kube.Ref{s.csvRef(csv.Name)},
	}
	succeeded := status.Phase == v1alpha1.CSVPhaseSucceeded
	workloadFailed := status.Reason == v1alpha1.CSVReasonInstallCheckFailed ||
		status.Reason == v1alpha1.CSVReasonComponentUnhealthy
	switch {
	// An operator that watches this namespace from another has a copy of its CSV
	// here, and no Deployment.
	case csv.IsCopied() && csv.Name == s.target.Name:
		origin := csv.Labels[v1alpha1.CopiedLabelKey]
		state.Reason = csv.Name + " already serves this namespace from " + origin + "; subscribe there, or remove it first"
		return s.grace.observe(state), nil
	case csv.IsCopied():
		state.Ready = succeeded
	case status.Phase == v1alpha1.CSVPhaseNone:
		state.Reason = "OLM has not yet started on " + csv.Name
	case status.Phase == v1alpha1.CSVPhaseFailed && !workloadFailed:
		return s.grace.observe(state), nil
	case status.Phase == v1alpha1.CSVPhasePending && status.Reason == v1alpha1.CSVReasonRequirementsNotMet:
		state.Reason = csv.Name + " lacks " + unmet(status.RequirementStatus)
		return s.grace.observe(state), nil
	case status.Phase == v1alpha1.CSVPhaseInstalling, succeeded, workloadFailed:
		for _, deployment := range deployments(csv) {
			workload, err := s.Kube.Inspect(ctx, deployment)
			if err != nil {
				return kube.State{}, err
			}
			if !workload.Ready {
				workload.Reason = deployment.String() + ": " + workload.Reason
				return workload, nil
			}
		}
		state.Ready = succeeded
	}
	return state, nil
}

func unmet(requirements []v1alpha1.RequirementStatus) string {
	var lacking []string
	for _, r := range requirements {
		if r.Status != v1alpha1.RequirementStatusReasonPresent {
			lacking = append(lacking, fmt.Sprintf("%s %s (%s)", r.Kind, r.Name, brief.Line(r.Message)))
		}
	}
	return strings.Join(lacking, ", ")
}

// WaitForCSV waits until a CSV that was applied without a Subscription has succeeded.
func (in Installer) WaitForCSV(ctx context.Context, ref kube.Ref) error {
	s := &subscriber{Installer: in, Plan: Plan{namespace: ref.Namespace}}
	return in.Kube.Until(ctx, ref.String(), func(ctx context.Context) (kube.State, error) {
		csv, err := in.getCSV(ctx, ref)
		if err != nil {
			return kube.State{}, err
		}
		return s.inspectCSV(ctx, csv)
	})
}
