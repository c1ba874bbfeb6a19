package olm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kreg-dev/kreg/internal/kube"
)

// subscriber takes one operator to the plan's target.
type subscriber struct {
	Installer
	Plan
	name string
	// found is the Subscription as it was before, or nil.
	found *v1alpha1.Subscription
	// initial is the CSV to upgrade from, or "".
	initial string
	grace   gracePeriod
}

func (s *subscriber) subscriptionRef() kube.Ref {
	return ref(v1alpha1.SubscriptionKind, s.namespace, s.name)
}

func (s *subscriber) install(ctx context.Context) error {
	if err := s.adopt(ctx); err != nil {
		return err
	}
	if err := s.ensureGroup(ctx); err != nil {
		return err
	}
	if err := s.applyCatalog(ctx, s.Plan); err != nil {
		return err
	}
	if err := s.subscribe(ctx); err != nil {
		return err
	}
	return s.wait(ctx)
}

func (in Installer) listSubscriptions(ctx context.Context, namespace string) ([]*v1alpha1.Subscription, error) {
	return kube.ListAs[v1alpha1.Subscription](ctx, in.Kube, ref(v1alpha1.SubscriptionKind, namespace, ""), "")
}

// findSubscription returns the package's Subscription, of which OLM allows one in a namespace, or nil.
func (s *subscriber) findSubscription(ctx context.Context) (*v1alpha1.Subscription, error) {
	all, err := s.listSubscriptions(ctx, s.namespace)
	if err != nil {
		return nil, err
	}
	for _, sub := range all {
		if sub.Spec != nil && sub.Spec.Package == s.request.Package {
			return sub, nil
		}
	}
	if slices.ContainsFunc(all, func(sub *v1alpha1.Subscription) bool { return sub.Name == s.name }) {
		return nil, fmt.Errorf("%s is for another package; choose another namespace", s.subscriptionRef())
	}
	return nil, nil
}

// adopt takes over the package's Subscription, if there is one, and refuses a
// target that OLM would never move it to.
func (s *subscriber) adopt(ctx context.Context) error {
	found, err := s.findSubscription(ctx)
	if err != nil {
		return err
	}
	if found == nil {
		return nil
	}
	s.found = found
	s.name = found.Name
	if found.Status.InstalledCSV == "" {
		return nil
	}
	installed, err := s.getCSV(ctx, s.csvRef(found.Status.InstalledCSV))
	if kube.IsAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	s.initial = installed.Name
	if s.route(installed.Name, installed.Spec.Version.Version) == nil {
		removal := fmt.Sprintf("kubectl -n %s delete subscriptions.operators.coreos.com/%s csv/%s",
			s.namespace, s.name, s.initial)
		return fmt.Errorf("%s runs in the namespace %s, and the channel %s has no upgrade from it to %s. "+
			"Add an edge (see `kreg catalog graph`), or remove the operator first: %s",
			s.initial, s.namespace, s.channel.Channel, s.target.Name, removal)
	}
	if s.request.Version == "" {
		return nil
	}
	// Otherwise OLM would run on to the head as soon as it sees the new catalog.
	return s.Kube.Merge(ctx, s.subscriptionRef(), []byte(`{"spec":{"installPlanApproval":"Manual"}}`))
}

// ensureGroup gives the namespace its one OperatorGroup. One that is there
// stays as it is, unless it is kreg's and other targets were asked for.
func (s *subscriber) ensureGroup(ctx context.Context) error {
	groups, err := s.Kube.List(ctx, ref(kindOperatorGroup, s.namespace, ""), "")
	if err != nil {
		return err
	}
	if len(groups) > 1 {
		return fmt.Errorf("the namespace %s has %d OperatorGroups, and OLM installs nothing there until it has one; "+
			"delete the others or choose another namespace", s.namespace, len(groups))
	}
	name := s.request.Package
	if len(groups) == 1 {
		group := groups[0]
		targets, _, _ := unstructured.NestedStringSlice(group.Object, "spec", "targetNamespaces")
		slices.Sort(targets)
		if len(s.request.TargetNamespaces) == 0 || slices.Equal(targets, s.targets) {
			return nil
		}
		if group.GetLabels()[managedByLabel] != managedBy {
			return fmt.Errorf("%s has other target namespaces than %s, and is not kreg's to change; "+
				"edit it or choose another namespace", kube.RefOf(group), listed(s.targets))
		}
		name = group.GetName()
	}
	_, err = s.Kube.Apply(ctx, "", s.operatorGroup(name))
	return err
}

func (s *subscriber) subscribe(ctx context.Context) error {
	wanted := s.subscription(s.name)
	if err := s.keepConfig(wanted); err != nil {
		return err
	}
	if s.found != nil && (s.initial == "" || s.rebuilt()) {
		s.Log.Infof("reinstalling %s, since its bundle has changed or its last install did not finish", s.target.Name)
		if err := s.remove(ctx, s.found); err != nil {
			return err
		}
		s.found = nil
		s.initial = ""
	}
	if _, err := s.Kube.Apply(ctx, "", wanted); err != nil {
		return err
	}
	if s.found == nil || s.initial == s.target.Name {
		return nil
	}
	return s.discardStalePlan(ctx)
}

// keepConfig copies the settings that the user has added, which a reinstall would otherwise lose.
func (s *subscriber) keepConfig(wanted *unstructured.Unstructured) error {
	if s.found == nil || s.found.Spec.Config == nil {
		return nil
	}
	config, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.found.Spec.Config)
	if err != nil {
		return err
	}
	return unstructured.SetNestedMap(wanted.Object, config, "spec", "config")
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
	if err != nil {
		return err
	}
	if sub.Status.InstallPlanRef == nil || sub.Status.CurrentCSV == sub.Status.InstalledCSV {
		return nil
	}
	planRef := ref(v1alpha1.InstallPlanKind, s.namespace, sub.Status.InstallPlanRef.Name)
	plan, err := kube.GetAs[v1alpha1.InstallPlan](ctx, s.Kube, planRef)
	if err != nil && !kube.IsAbsent(err) {
		return err
	}
	underWay := err == nil && plan.Spec.Approved && plan.Status.Phase != v1alpha1.InstallPlanPhaseFailed
	if underWay {
		return nil
	}
	if err := s.Kube.Delete(ctx, planRef); err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]map[string]*string{"status": {
		"currentCSV":     &sub.Status.InstalledCSV,
		"state":          new(v1alpha1.SubscriptionStateAtLatest),
		"installPlanRef": nil,
		"installplan":    nil,
	}})
	if err != nil {
		return err
	}
	return s.Kube.Merge(ctx, s.subscriptionRef(), patch, "status")
}
