package crdcheck

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/operator/crd"
)

// clusterContext reports whether arg names a cluster, as "cluster:" or
// "cluster:CONTEXT". The colon may be left out where no path is called "cluster".
func clusterContext(arg string) (context string, ok bool) {
	if arg == "cluster" {
		_, err := os.Stat(arg)
		return "", err != nil
	}
	return strings.CutPrefix(arg, "cluster:")
}

func groupsOf(releases []*release) map[string]bool {
	groups := map[string]bool{}
	for _, r := range releases {
		if r == nil {
			continue
		}
		for _, d := range r.CRDs {
			groups[d.Spec.Group] = true
		}
	}
	return groups
}

// readCluster returns a cluster's CRDs of the given API groups, or all of them
// if there are no groups.
func (in *reader) readCluster(ctx context.Context, arg string, groups map[string]bool) (*release, error) {
	opts := in.Cluster
	if name, _ := clusterContext(arg); name != "" {
		opts.Context = name
	}
	client, err := kube.Connect(opts)
	if err != nil {
		return nil, err
	}
	installed, err := kube.ListAs[definition](ctx, client, kube.CRD(""), "")
	if err != nil {
		return nil, fmt.Errorf("listing the CRDs of %s: %w", client.Context, err)
	}
	if len(groups) > 0 {
		installed = slices.DeleteFunc(installed, func(d *definition) bool { return !groups[d.Spec.Group] })
	}
	if len(installed) == 0 {
		in.Log.Warnf("%s has none of these CRDs installed", client.Context)
	}
	return &release{
		Release: crd.Release{Name: "cluster:" + client.Context, CRDs: installed},
		kind:    liveCluster,
		cluster: client,
	}, nil
}

// liveObjects returns a cluster's objects of each of its CRDs.
func (r *release) liveObjects(ctx context.Context, next *release) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, d := range r.CRDs {
		version := ReadingVersion(d, next.find(d.Name))
		if version == "" {
			continue
		}
		objects, err := r.cluster.List(ctx, kube.Ref{APIVersion: d.Spec.Group + "/" + version, Kind: d.Spec.Names.Kind}, "")
		if err != nil {
			return nil, fmt.Errorf("listing the %s of %s: %w", d.Name, r.cluster.Context, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// ReadingVersion chooses the version to read objects in: one that the next
// release, which may be nil, still serves, and then the one they are stored in.
// It is "" if none is served.
func ReadingVersion(d, next *definition) string {
	var best string
	var bestRank int
	for _, version := range d.Spec.Versions {
		if !version.Served {
			continue
		}
		rank := 1
		if version.Storage {
			rank++
		}
		if next != nil && serves(next, version.Name) {
			rank += 2
		}
		if rank > bestRank {
			best = version.Name
			bestRank = rank
		}
	}
	return best
}

func serves(d *definition, version string) bool {
	return slices.ContainsFunc(d.Spec.Versions, func(v apiVersion) bool { return v.Served && v.Name == version })
}
