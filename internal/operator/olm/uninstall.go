package olm

import (
	"context"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/kreg-dev/kreg/internal/kube"
)

// Uninstall removes the plan's catalog, and the operators in its namespace that came
// from there. Namespaces stay. OLM v0 leaves CRDs and their objects, and v1 deletes them.
func (in Installer) Uninstall(ctx context.Context, p Plan) error {
	p, err := in.forCluster(ctx, p)
	if err != nil {
		return err
	}
	if p.request.API == V1 {
		return in.uninstallV1(ctx, p)
	}
	return in.uninstallV0(ctx, p)
}

// uninstallV0 also removes dependencies and, once unused, kreg's OperatorGroup.
func (in Installer) uninstallV0(ctx context.Context, p Plan) error {
	in.locate(ctx, &p)
	toDelete := []kube.Ref{p.sourceRef()}
	if p.request.Package != "" {
		unusedGroups, err := in.removeOperators(ctx, p)
		if err != nil {
			return err
		}
		toDelete = append(toDelete, unusedGroups...)
	}
	if err := in.Kube.Delete(ctx, toDelete...); err != nil {
		return err
	}
	return in.Kube.WaitGone(ctx, toDelete...)
}

// removeOperators removes those that came from the plan's catalog. If no other
// is left in the namespace, it returns kreg's OperatorGroups there.
func (in Installer) removeOperators(ctx context.Context, p Plan) (unusedGroups []kube.Ref, err error) {
	all, err := in.listSubscriptions(ctx, p.namespace)
	if err != nil {
		return nil, err
	}
	var ours []*v1alpha1.Subscription
	for _, sub := range all {
		spec := sub.Spec
		if spec != nil && spec.CatalogSource == p.request.Name && spec.CatalogSourceNamespace == p.catalogNamespace {
			ours = append(ours, sub)
		}
	}
	if err := in.remove(ctx, ours...); err != nil {
		return nil, err
	}
	if len(ours) < len(all) {
		return nil, nil
	}
	groups, err := in.Kube.List(ctx, ref(kindOperatorGroup, p.namespace, ""), managedByLabel+"="+managedBy)
	if err != nil {
		return nil, err
	}
	return kube.RefsOf(groups), nil
}

// remove deletes Subscriptions and their CSVs, and waits until the Deployments have gone too.
func (in Installer) remove(ctx context.Context, subscriptions ...*v1alpha1.Subscription) error {
	var requests, csvs, workloads []kube.Ref
	for _, sub := range subscriptions {
		requests = append(requests, ref(v1alpha1.SubscriptionKind, sub.Namespace, sub.Name))
		if plan := sub.Status.InstallPlanRef; plan != nil {
			requests = append(requests, ref(v1alpha1.InstallPlanKind, sub.Namespace, plan.Name))
		}
		installed, err := in.csvsOf(ctx, sub)
		if err != nil {
			return err
		}
		for _, csv := range installed {
			csvs = append(csvs, ref(v1alpha1.ClusterServiceVersionKind, csv.Namespace, csv.Name))
			workloads = append(workloads, deployments(csv)...)
		}
	}
	// A CSV left without its Subscription would block the next install, so an
	// interrupt does not come between the two.
	if err := in.Kube.Delete(context.WithoutCancel(ctx), slices.Concat(requests, csvs)...); err != nil {
		return err
	}
	return in.Kube.WaitGone(ctx, slices.Concat(requests, csvs, workloads)...)
}

// csvsOf returns a Subscription's CSVs, of which an unfinished upgrade leaves several.
func (in Installer) csvsOf(ctx context.Context, sub *v1alpha1.Subscription) ([]*v1alpha1.ClusterServiceVersion, error) {
	var csvs []*v1alpha1.ClusterServiceVersion
	seen := map[string]bool{}
	for queue := []string{sub.Status.CurrentCSV, sub.Status.InstalledCSV}; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if name == "" || seen[name] {
			continue
		}
		seen[name] = true
		csv, err := in.getCSV(ctx, ref(v1alpha1.ClusterServiceVersionKind, sub.Namespace, name))
		if kube.IsAbsent(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		csvs = append(csvs, csv)
		queue = append(queue, csv.Spec.Replaces)
	}
	return csvs, nil
}
