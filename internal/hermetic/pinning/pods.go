package pinning

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Running is the image of a container that has started, or of a node.
type Running struct {
	// Ref is the name in the pod's spec, or in the cluster's config.
	Ref imageref.Ref
	// ID is the node's name for the content. Only for an image that the node has
	// pulled is it a repository and digest: one that the node image ships, or
	// that kind has loaded, has a bare digest or a repository made up by the import.
	ID string
	// Node is set for the image of a node itself.
	Node bool
}

// Pods returns the images of the pods in a cluster.
func Pods(ctx context.Context, m *cluster.Manager, c cluster.Cluster) ([]Running, error) {
	list, err := m.Kubectl(ctx, c, nil, "get", "pods", "--all-namespaces", "--output=json", "--request-timeout=20s")
	if err != nil {
		return nil, fmt.Errorf("reading the pods of the cluster %s: %w", c.Name, err)
	}
	return parsePods(list, m.Registry.Home())
}

func parsePods(data []byte, home imageref.Home) ([]Running, error) {
	type container struct{ Name, Image, ImageID string }
	var list struct {
		Items []struct {
			Spec   struct{ Containers, InitContainers, EphemeralContainers []container }
			Status struct{ ContainerStatuses, InitContainerStatuses, EphemeralContainerStatuses []container }
		}
	}
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("reading kubectl's list of pods: %w", err)
	}
	var images []Running
	for _, pod := range list.Items {
		ids := map[string]string{}
		for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses) {
			ids[status.Name] = status.ImageID
		}
		for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers, pod.Spec.EphemeralContainers) {
			if ref, err := home.Parse(c.Image); err == nil && ids[c.Name] != "" {
				images = append(images, Running{Ref: ref, ID: ids[c.Name]})
			}
		}
	}
	return images, nil
}

// identify returns the name with its digest, and reports false for an image
// that the node did not pull.
func (p Running) identify(stored []api.Image) (imageref.Ref, api.Source, bool) {
	id, err := imageref.Home{}.ParseUntagged(p.ID)
	if err != nil || id.Digest == "" || strings.HasPrefix(id.Repository, "docker.io/library/import-") {
		return imageref.Ref{}, "", false
	}
	ref := p.Ref
	if ref.Digest != "" {
		ref.Tag = ""
	} else if id.Repository == ref.Repository {
		ref.Digest = id.Digest
	}
	source := api.FromCache
	for _, image := range stored {
		have, err := imageref.FromString(image.Name)
		if err != nil || have.Repository != ref.Repository || ref.Tag != "" && have.Tag != ref.Tag || ref.Tag == "" && image.Digest != ref.Digest {
			continue
		}
		if image.Origin == api.StandIn || image.Origin == api.Pushed {
			source = api.FromStandIn
		}
		// A node that has the same content under two names gives the first as its ID.
		ref.Digest = cmp.Or(ref.Digest, image.Digest)
	}
	return ref, source, ref.Digest != ""
}
