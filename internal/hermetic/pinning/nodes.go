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

// NodeImages returns the images of a cluster's nodes, running or not, less those
// that were made on this machine. They are in the form that the record keeps.
func NodeImages(ctx context.Context, m *cluster.Manager, c cluster.Cluster, puller *pull.Puller) ([]api.Pull, error) {
	// engineImage is the name that kind was given, and what that meant to the engine.
	type engineImage struct{ name, id string }

	provider := nodeimage.Provider{Engine: m.Engine, Puller: puller}
	var images []api.Pull
	seen := map[engineImage]bool{} // Identify reads the whole store, and most nodes are alike.
	for _, node := range c.Nodes {
		details, err := m.Engine.ContainerInspect(ctx, node.Name)
		if err != nil {
			return nil, fmt.Errorf("reading the image of the node %s: %w", node.Name, err)
		}
		local := engineImage{name: details.Config.Image, id: details.Image}
		if seen[local] {
			continue
		}
		seen[local] = true
		refs, err := provider.Identify(ctx, local.name, local.id)
		if err != nil {
			return nil, fmt.Errorf("reading the image of the node %s: %w", node.Name, err)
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
