package pinning

import (
	"context"
	"fmt"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/cluster/nodeimage"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
)

// Nodes returns the images of a cluster's nodes, running or not, less those that
// were made on this machine.
func Nodes(ctx context.Context, m *cluster.Manager, c cluster.Cluster, puller *pull.Puller) ([]Running, error) {
	provider := nodeimage.Provider{Engine: m.Engine, Puller: puller}
	var images []Running
	seen := map[[2]string]bool{} // Identify reads the whole store, and most nodes are alike.
	for _, node := range c.Nodes {
		details, err := m.Engine.ContainerInspect(ctx, node.Name)
		if err != nil {
			return nil, fmt.Errorf("reading the image of the node %s: %w", node.Name, err)
		}
		key := [2]string{details.Config.Image, details.Image}
		if seen[key] {
			continue
		}
		seen[key] = true
		refs, err := provider.Identify(ctx, details.Config.Image, details.Image)
		if err != nil {
			return nil, fmt.Errorf("reading the image of the node %s: %w", node.Name, err)
		}
		for _, ref := range refs {
			image := Running{Ref: ref, ID: ref.Repository + "@" + ref.Digest, Node: true}
			if ref.Tag != "" {
				image.Ref.Digest = ""
			}
			images = append(images, image)
		}
	}
	return images, nil
}
