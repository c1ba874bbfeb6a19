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
	kind, name, _ := strings.Cut(r.chain[hop].Fill(check.Object+check.NotRestarted), "/")
	kind, group, _ := strings.Cut(kind, ".")
	ref := kube.Ref{APIVersion: check.APIVersion, Kind: kind, Namespace: cmp.Or(check.Namespace, r.Plan.Namespace), Name: name}
	if ref.APIVersion == "" {
		crds, err := r.liveCRDs(ctx)
		if err != nil {
			return ref, err
		}
		matches := r.kindsCalled(crds, kind, group)
		if len(matches) == 0 {
			return ref, fmt.Errorf("no CRD or common built-in kind is called %s: check its spelling, or give the check an apiVersion", kind)
		}
		if len(matches) > 1 {
			return ref, fmt.Errorf("%s could be %s or %s: write one of those", kind, matches[0].GroupKind(), matches[1].GroupKind())
		}
		ref.APIVersion, ref.Kind = matches[0].APIVersion, matches[0].Kind
	}
	if namespaced, err := r.kube.Namespaced(ctx, ref); err == nil && !namespaced {
		ref.Namespace = ""
	}
	return ref, nil
}

// kindsCalled looks at the built-in kinds, then at the operator's own, then at the rest.
func (r *pathRun) kindsCalled(crds []*definition, kind, group string) []kube.Ref {
	var builtIn, own, others []kube.Ref
	for apiVersion, kinds := range map[string]string{
		"v1":                           "ConfigMap Namespace PersistentVolume PersistentVolumeClaim Pod Secret Service ServiceAccount",
		"apps/v1":                      "DaemonSet Deployment ReplicaSet StatefulSet",
		"batch/v1":                     "CronJob Job",
		"networking.k8s.io/v1":         "Ingress NetworkPolicy",
		"rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
		"apiextensions.k8s.io/v1":      "CustomResourceDefinition",
	} {
		for name := range strings.FieldsSeq(kinds) {
			builtIn = append(builtIn, kube.Ref{APIVersion: apiVersion, Kind: name})
		}
	}
	for _, d := range crds {
		ref := kube.Ref{APIVersion: d.Spec.Group + "/" + crdcheck.ReadingVersion(d, nil), Kind: d.Spec.Names.Kind}
		if slices.Contains(r.ownCRDs, d.Name) {
			own = append(own, ref)
		} else {
			others = append(others, ref)
		}
	}
	for _, candidates := range [][]kube.Ref{builtIn, own, others} {
		matches := slices.DeleteFunc(candidates, func(ref kube.Ref) bool {
			return !strings.EqualFold(ref.Kind, kind) || group != "" && ref.GroupKind().Group != group
		})
		if len(matches) > 0 {
			return matches
		}
	}
	return nil
}
