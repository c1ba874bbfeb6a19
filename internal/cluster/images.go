package cluster

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// loadBalancerImage is what the linked kind runs in front of several control
// planes. kind neither exports that name nor lets a config change it.
const loadBalancerImage = "docker.io/envoyproxy/envoy:v1.36.2"

// ensureImages gets the images that kind will run into the engine. The engine
// pulls those itself, so the nodes' mirrors do not cover them.
func (j creation) ensureImages(ctx context.Context) error {
	if j.options.NodeImage == nil {
		return nil
	}
	localNames := map[string]string{}
	controlPlanes := 0
	for i := range j.config.Nodes {
		node := &j.config.Nodes[i]
		if localNames[node.Image] == "" {
			local, err := j.options.NodeImage(ctx, j.config.Name, node.Image)
			if err != nil {
				return err
			}
			localNames[node.Image] = local
		}
		node.Image = localNames[node.Image]
		if node.Role == v1alpha4.ControlPlaneRole {
			controlPlanes++
		}
	}
	if controlPlanes > 1 {
		return j.ensureLoadBalancerImage(ctx)
	}
	return nil
}

// Images lists what [CreateOptions.NodeImage] may be asked for.
func (o CreateOptions) Images() ([]string, error) {
	config, _, err := o.kindConfig()
	if err != nil {
		return nil, err
	}
	images := []string{loadBalancerImage}
	for _, node := range config.Nodes {
		images = append(images, node.Image)
	}
	return images, nil
}

func (j creation) ensureLoadBalancerImage(ctx context.Context) error {
	local, err := j.options.NodeImage(ctx, j.config.Name, loadBalancerImage)
	if err != nil {
		return fmt.Errorf("several control planes need a load balancer: %w", err)
	}
	if local == loadBalancerImage {
		return nil
	}
	if err := j.Engine.ImageTag(ctx, local, loadBalancerImage); err != nil {
		return fmt.Errorf("tagging %s as %s, which kind runs: %w", local, loadBalancerImage, err)
	}
	return nil
}

// Image is what one of a cluster's containers was made from.
type Image struct {
	// Name is the one that [CreateOptions.NodeImage] returned, or that kind was given.
	Name string
	// ID is what the name meant to the engine then.
	ID string
}

// Images returns the distinct images of a cluster's nodes and load balancer,
// running or not.
func (m *Manager) Images(ctx context.Context, c Cluster) ([]Image, error) {
	var images []Image
	for _, node := range c.Nodes {
		image, err := m.imageOf(ctx, node.Name)
		if err != nil {
			return nil, fmt.Errorf("reading the image of the node %s: %w", node.Name, err)
		}
		if !slices.Contains(images, image) {
			images = append(images, image)
		}
	}
	if c.LoadBalancer == "" {
		return images, nil
	}
	image, err := m.loadBalancerImageOf(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("reading the image of the load balancer %s: %w", c.LoadBalancer, err)
	}
	return append(images, image), nil
}

func (m *Manager) imageOf(ctx context.Context, container string) (Image, error) {
	details, err := m.Engine.ContainerInspect(ctx, container)
	if err != nil {
		return Image{}, err
	}
	return Image{Name: details.Config.Image, ID: details.Image}, nil
}

// loadBalancerImageOf prefers the name that kreg loaded the image under, which
// has its digest, to the second tag that it got for kind.
func (m *Manager) loadBalancerImageOf(ctx context.Context, c Cluster) (Image, error) {
	image, err := m.imageOf(ctx, c.LoadBalancer)
	if err != nil {
		return Image{}, err
	}
	details, err := m.Engine.ImageInspect(ctx, image.ID)
	if err != nil && !engine.IsNotFound(err) {
		return Image{}, err
	}
	if at := slices.IndexFunc(details.RepoTags, engine.IsLoadedName); at >= 0 {
		image.Name = details.RepoTags[at]
	}
	return image, nil
}
