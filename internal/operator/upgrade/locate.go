package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/crdcheck"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

// locate finds the API version of the KIND/NAME in a check.
func (r *pathRun) locate(ctx context.Context, hop int, check plan.Check) (kube.Ref, error) {
	qualifiedKind, name, _ := strings.Cut(r.chain[hop].Fill(check.Object+check.NotRestarted), "/")
	kind, group, _ := strings.Cut(qualifiedKind, ".")
	ref := kube.Ref{APIVersion: check.APIVersion, Kind: kind}
	if ref.APIVersion == "" {
		found, err := r.findKind(ctx, kind, group)
		if err != nil {
			return kube.Ref{}, err
		}
		ref = found
	}
	ref.Name = name
	ref.Namespace = cmp.Or(check.Namespace, r.Plan.Namespace)
	if namespaced, err := r.kube.Namespaced(ctx, ref); err == nil && !namespaced {
		ref.Namespace = ""
	}
	return ref, nil
}

// findKind returns the one kind of that name. group may be empty.
func (r *pathRun) findKind(ctx context.Context, kind, group string) (kube.Ref, error) {
	crds, err := r.liveCRDs(ctx)
	if err != nil {
		return kube.Ref{}, err
	}
	matches := r.kindsCalled(crds, kind, group)
	if len(matches) == 0 {
		return kube.Ref{}, fmt.Errorf("no CRD or common built-in kind is called %s: "+
			"check its spelling, or give the check an apiVersion", kind)
	}
	if len(matches) > 1 {
		first, second := matches[0].GroupKind(), matches[1].GroupKind()
		return kube.Ref{}, fmt.Errorf("%s could be %s or %s: write one of those", kind, first, second)
	}
	return matches[0], nil
}

// kindsCalled looks at the built-in kinds, then at the operator's own, then at the rest.
func (r *pathRun) kindsCalled(crds []*definition, kind, group string) []kube.Ref {
	var own, others []kube.Ref
	for _, d := range crds {
		ref := kube.Ref{APIVersion: d.Spec.Group + "/" + crdcheck.ReadingVersion(d, nil), Kind: d.Spec.Names.Kind}
		if slices.Contains(r.ownCRDs, d.Name) {
			own = append(own, ref)
		} else {
			others = append(others, ref)
		}
	}
	differs := func(ref kube.Ref) bool {
		otherGroup := group != "" && ref.GroupKind().Group != group
		return otherGroup || !strings.EqualFold(ref.Kind, kind)
	}
	for _, candidates := range [][]kube.Ref{builtInKinds(), own, others} {
		if matches := slices.DeleteFunc(candidates, differs); len(matches) > 0 {
			return matches
		}
	}
	return nil
}

// builtInKinds returns those that a check can name without an apiVersion.
func builtInKinds() []kube.Ref {
	return slices.Concat(
		kube.Kinds("v1", "ConfigMap", "Namespace", "Pod", "Secret", "Service", "ServiceAccount"),
		kube.Kinds("v1", "PersistentVolume", "PersistentVolumeClaim"),
		kube.Kinds("apps/v1", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"),
		kube.Kinds("batch/v1", "CronJob", "Job"),
		kube.Kinds("networking.k8s.io/v1", "Ingress", "NetworkPolicy"),
		kube.Kinds("rbac.authorization.k8s.io/v1", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"),
		kube.Kinds("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
	)
}
