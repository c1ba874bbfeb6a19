package olm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// subscriber takes one operator to the plan's target.
type subscriber struct {
	Installer
	Plan
	name string
	// found is the Subscription as it was before, or nil.
	found *v1alpha1.Subscription
	// initial is the CSV to upgrade from, or "".
	initial  string
	patience patience
}

func (s *subscriber) subscriptionRef() kube.Ref {
	return ref(v1alpha1.SubscriptionKind, s.namespace, s.name)
}

// adopt finds the package's Subscription, of which OLM allows one in a
// namespace, and refuses a target that OLM would never move it to.
func (s *subscriber) adopt(ctx context.Context) error {
	all, err := kube.ListAs[v1alpha1.Subscription](ctx, s.Kube, ref(v1alpha1.SubscriptionKind, s.namespace, ""), "")
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(sub *v1alpha1.Subscription) bool { return sub.Spec != nil && sub.Spec.Package == s.request.Package })
	if i < 0 {
		if slices.ContainsFunc(all, func(sub *v1alpha1.Subscription) bool { return sub.Name == s.name }) {
			return fmt.Errorf("%s is for another package; choose another namespace", s.subscriptionRef())
		}
		return nil
	}
	s.found, s.name, s.initial = all[i], all[i].Name, all[i].Status.InstalledCSV
	if s.initial == "" {
		return nil
	}
	installed, err := kube.GetAs[v1alpha1.ClusterServiceVersion](ctx, s.Kube, s.csvRef(s.initial))
	if kube.IsAbsent(err) {
		s.initial = ""
		return nil
	} else if err != nil {
		return err
	}
	if !s.upgradesFrom(installed) {
		return fmt.Errorf("%s runs in the namespace %s, and the channel %s has no upgrade from it to %s. Add an edge (see `kreg catalog graph`), "+
			"or remove the operator first: kubectl -n %[2]s delete subscriptions.operators.coreos.com/%[5]s csv/%[1]s", s.initial, s.namespace, s.channel.Channel, s.target.Name, s.name)
	}
	if s.request.Version == "" {
		return nil
	}
	// Otherwise OLM would run on to the head as soon as it sees the new catalog.
	return s.Kube.Merge(ctx, s.subscriptionRef(), []byte(`{"spec":{"installPlanApproval":"Manual"}}`))
}

// upgradesFrom reports whether edges lead from an installed CSV, which need
// not be in the catalog, to the target.
func (p Plan) upgradesFrom(installed *v1alpha1.ClusterServiceVersion) bool {
	leads := map[string]bool{p.target.Name: true}
	for queue := []string{p.target.Name}; len(queue) > 0; queue = queue[1:] {
		i := slices.IndexFunc(p.channel.Nodes, func(n catalog.Node) bool { return n.Name == queue[0] })
		if i < 0 {
			continue
		}
		for _, edge := range p.channel.Nodes[i].Edges {
			if !leads[edge.From] {
				leads[edge.From], queue = true, append(queue, edge.From)
			}
		}
	}
	for _, ch := range p.request.Content.Channels {
		if ch.Package != p.request.Package || ch.Name != p.channel.Channel {
			continue
		}
		for _, entry := range ch.Entries {
			if covers, err := semver.ParseRange(entry.SkipRange); leads[entry.Name] && err == nil && covers(installed.Spec.Version.Version) {
				return true
			}
		}
	}
	return leads[installed.Name]
}

// ensureGroup gives the namespace its one OperatorGroup. One that is there
// stays as it is, unless it is kreg's and other targets were asked for.
func (s *subscriber) ensureGroup(ctx context.Context) error {
	groups, err := s.Kube.List(ctx, ref(kindOperatorGroup, s.namespace, ""), "")
	if err != nil {
		return err
	}
	name := s.request.Package
	switch {
	case len(groups) > 1:
		return fmt.Errorf("the namespace %s has %d OperatorGroups, and OLM installs nothing there until it has one; delete the others or choose another namespace", s.namespace, len(groups))
	case len(groups) == 1:
		name = groups[0].GetName()
		targets, _, _ := unstructured.NestedStringSlice(groups[0].Object, "spec", "targetNamespaces")
		slices.Sort(targets)
		if len(s.request.TargetNamespaces) == 0 || slices.Equal(targets, s.targets) {
			return nil
		}
		if groups[0].GetLabels()[managedByLabel] != managedBy {
			return fmt.Errorf("%s has other target namespaces than %s, and is not kreg's to change; edit it or choose another namespace", kube.RefOf(groups[0]), listed(s.targets))
		}
	}
	_, err = s.Kube.Apply(ctx, "", s.operatorGroup(name))
	return err
}

func (s *subscriber) subscribe(ctx context.Context) error {
	wanted := s.subscription(s.name)
	// A reinstall would otherwise lose the settings that the user has added.
	if s.found != nil && s.found.Spec.Config != nil {
		config, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.found.Spec.Config)
		if err == nil {
			err = unstructured.SetNestedMap(wanted.Object, config, "spec", "config")
		}
		if err != nil {
			return err
		}
	}
	if s.found != nil && (s.initial == "" || s.rebuilt()) {
		s.Log.Infof("reinstalling %s, since its bundle has changed or its last install did not finish", s.target.Name)
		if err := s.remove(ctx, s.found); err != nil {
			return err
		}
		s.found, s.initial = nil, ""
	}
	if _, err := s.Kube.Apply(ctx, "", wanted); err != nil {
		return err
	}
	if s.found == nil || s.initial == s.target.Name {
		return nil
	}
	return s.discardStalePlan(ctx)
}

// rebuilt reports whether the installed CSV has new content under its old
// name. To OLM that is no change at all.
func (s *subscriber) rebuilt() bool {
	asked := s.found.Annotations
	return s.initial == s.target.Name && asked[csvAnnotation] == s.target.Name && asked[bundleAnnotation] != s.bundle.Image
}

// discardStalePlan makes OLM resolve again, which it does not while the
// Subscription points at an InstallPlan, however old that plan's catalog is.
func (s *subscriber) discardStalePlan(ctx context.Context) error {
	sub, err := kube.GetAs[v1alpha1.Subscription](ctx, s.Kube, s.subscriptionRef())
	if err != nil || sub.Status.InstallPlanRef == nil || sub.Status.CurrentCSV == sub.Status.InstalledCSV {
		return err
	}
	planRef := ref(v1alpha1.InstallPlanKind, s.namespace, sub.Status.InstallPlanRef.Name)
	plan, err := kube.GetAs[v1alpha1.InstallPlan](ctx, s.Kube, planRef)
	if err != nil && !kube.IsAbsent(err) {
		return err
	}
	if err == nil && plan.Spec.Approved && plan.Status.Phase != v1alpha1.InstallPlanPhaseFailed {
		return nil
	}
	if err := s.Kube.Delete(ctx, planRef); err != nil {
		return err
	}
	resource, err := s.Kube.Resource(ctx, s.subscriptionRef())
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]map[string]*string{"status": {
		"currentCSV": &sub.Status.InstalledCSV, "state": new(v1alpha1.SubscriptionStateAtLatest), "installPlanRef": nil, "installplan": nil,
	}})
	if err != nil {
		return err
	}
	_, err = resource.Patch(ctx, s.name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
