package pinning

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/cluster/nodeimage"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// RunningImages returns the images of the clusters' nodes and pods. It returns
// what it could read along with its errors.
func RunningImages(
	ctx context.Context, m *cluster.Manager, clusters []cluster.Cluster, puller *pull.Puller,
) ([]Running, error) {
	var images []Running
	var failures []error
	for _, c := range clusters {
		nodes, nodesErr := NodeImages(ctx, m, c, puller)
		pods, podsErr := Pods(ctx, m, c)
		images = slices.Concat(images, asRunning(nodes), pods)
		failures = append(failures, nodesErr, podsErr)
	}
	return images, errors.Join(failures...)
}

// NodeImages returns the images of a cluster's nodes and load balancer, running or
// not, less those that were made on this machine. They are in the form that the
// record keeps.
func NodeImages(ctx context.Context, m *cluster.Manager, c cluster.Cluster, puller *pull.Puller) ([]api.Pull, error) {
	inEngine, err := m.Images(ctx, c)
	if err != nil {
		return nil, err
	}
	provider := nodeimage.Provider{Engine: m.Engine, Puller: puller}
	var images []api.Pull
	for _, local := range inEngine {
		refs, err := provider.Identify(ctx, local.Name, local.ID)
		if err != nil {
			return nil, fmt.Errorf("identifying the image %s of the cluster %s: %w", local.Name, c.Name, err)
		}
		for _, ref := range refs {
			images = append(images, api.Pull{Name: name(ref), Digest: ref.Digest, Source: api.FromCache, Cluster: c.Name})
		}
	}
	return images, nil
}

func asRunning(nodeImages []api.Pull) []Running {
	var images []Running
	for _, node := range nodeImages {
		if ref, err := imageref.FromString(report.Requested(node)); err == nil {
			images = append(images, Running{Ref: ref, ID: ref.Repository + "@" + node.Digest, Node: true})
		}
	}
	return images
}
