package crdcheck

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// readObjects returns the objects to try: those of the releases' kinds.
func (in *reader) readObjects(ctx context.Context, releases []*release) ([]*unstructured.Unstructured, error) {
	kinds := map[schema.GroupKind]bool{}
	for _, r := range releases {
		for _, d := range r.CRDs {
			kinds[schema.GroupKind{Group: d.Spec.Group, Kind: d.Spec.Names.Kind}] = true
		}
	}
	foreign := func(obj *unstructured.Unstructured) bool { return !kinds[obj.GroupVersionKind().GroupKind()] }

	var all []*unstructured.Unstructured
	var clusters []*release
	if releases[0].kind == liveCluster {
		clusters = append(clusters, releases[0])
	}
	for _, arg := range in.Objects {
		if _, live := clusterContext(arg); live {
			cluster, err := in.readCluster(ctx, arg, groupsOf(releases))
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(clusters, func(r *release) bool { return r.Name == cluster.Name }) {
				clusters = append(clusters, cluster)
			}
			continue
		}
		source, err := in.open(ctx, arg)
		if err != nil {
			return nil, fmt.Errorf("--objects: %w", err)
		}
		objects := slices.DeleteFunc(kubeyaml.Unstructured(source.objects), foreign)
		if len(objects) == 0 {
			return nil, fmt.Errorf("--objects: %s holds no object of these CRDs; "+
				"check the path, and each object's apiVersion and kind", arg)
		}
		all = append(all, objects...)
	}
	for _, cluster := range clusters {
		objects, err := cluster.liveObjects(ctx, releases[1])
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(objects, foreign)...)
	}
	return all, nil
}
