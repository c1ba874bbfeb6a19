package olm

import (
	"context"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/kreg-dev/kreg/internal/kube"
)

// Uninstall removes the operators in the plan's namespace that came from its
// catalog, dependencies included, then the CatalogSource and, once unused,
// kreg's OperatorGroup. As in OLM, CRDs and their objects stay, and so do namespaces.
func (in Installer) Uninstall(ctx context.Context, p Plan) error {
	if err := in.locate(ctx, &p); err != nil {
		return err
	}
	doomed := []kube.Ref{p.sourceRef()}
	if p.request.Package != "" {
		subscriptions, err := kube.ListAs[v1alpha1.Subscription](ctx, in.Kube, ref(v1alpha1.SubscriptionKind, p.namespace, ""), "")
		if err != nil {
			return err
		}
		ours := slices.DeleteFunc(slices.Clone(subscriptions), func(sub *v1alpha1.Subscription) bool {
			return sub.Spec == nil || sub.Spec.CatalogSource != p.request.Name || sub.Spec.CatalogSourceNamespace != p.catalogNamespace
		})
		if err := in.remove(ctx, ours...); err != nil {
			return err
		}
		if len(ours) == len(subscriptions) {
			groups, err := in.Kube.List(ctx, ref(kindOperatorGroup, p.namespace, ""), managedByLabel+"="+managedBy)
			if err != nil {
				return err
			}
			doomed = append(doomed, kube.RefsOf(groups)...)
		}
	}
	if err := in.Kube.Delete(ctx, doomed...); err != nil {
		return err
	}
	return in.Kube.WaitGone(ctx, doomed...)
}

// remove deletes Subscriptions and their CSVs, of which an unfinished upgrade
// leaves several, and waits until the Deployments have gone too.
func (in Installer) remove(ctx context.Context, subscriptions ...*v1alpha1.Subscription) error {
	var doomed, csvs, collected []kube.Ref
	for _, sub := range subscriptions {
		doomed = append(doomed, ref(v1alpha1.SubscriptionKind, sub.Namespace, sub.Name))
		if plan := sub.Status.InstallPlanRef; plan != nil {
			doomed = append(doomed, ref(v1alpha1.InstallPlanKind, sub.Namespace, plan.Name))
		}
		for names := []string{sub.Status.CurrentCSV, sub.Status.InstalledCSV}; len(names) > 0; names = names[1:] {
			csvRef := ref(v1alpha1.ClusterServiceVersionKind, sub.Namespace, names[0])
			if csvRef.Name == "" || slices.Contains(csvs, csvRef) {
				continue
			}
			csv, err := kube.GetAs[v1alpha1.ClusterServiceVersion](ctx, in.Kube, csvRef)
			if kube.IsAbsent(err) {
				continue
			} else if err != nil {
				return err
			}
			csvs, collected, names = append(csvs, csvRef), append(collected, deployments(csv)...), append(names, csv.Spec.Replaces)
		}
	}
	// A CSV left without its Subscription would block the next install, so an
	// interrupt does not come between the two.
	if err := in.Kube.Delete(context.WithoutCancel(ctx), slices.Concat(doomed, csvs)...); err != nil {
		return err
	}
	return in.Kube.WaitGone(ctx, slices.Concat(doomed, csvs, collected)...)
}
