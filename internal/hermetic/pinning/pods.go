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

// podList is the part of kubectl's list of pods that names images.
type podList struct {
	Items []struct {
		Spec   struct{ Containers, InitContainers, EphemeralContainers []container }
		Status struct{ ContainerStatuses, InitContainerStatuses, EphemeralContainerStatuses []container }
	}
}

type container struct{ Name, Image, ImageID string }

func parsePods(data []byte, home imageref.Home) ([]Running, error) {
	var list podList
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("reading kubectl's list of pods: %w", err)
	}
	var images []Running
	for _, pod := range list.Items {
		spec, status := pod.Spec, pod.Status
		containers := slices.Concat(spec.Containers, spec.InitContainers, spec.EphemeralContainers)
		statuses := slices.Concat(status.ContainerStatuses, status.InitContainerStatuses, status.EphemeralContainerStatuses)
		ids := map[string]string{}
		for _, started := range statuses {
			ids[started.Name] = started.ImageID
		}
		for _, c := range containers {
			ref, err := home.Parse(c.Image)
			if err == nil && ids[c.Name] != "" {
				images = append(images, Running{Ref: ref, ID: ids[c.Name]})
			}
		}
	}
	return images, nil
}

// identify returns the name with its digest, and reports false for an image
// that the node did not pull.
func (r Running) identify(stored inventory) (use, bool) {
	id, err := imageref.Home{}.ParseUntagged(r.ID)
	if err != nil || id.Digest == "" || strings.HasPrefix(id.Repository, "docker.io/library/import-") {
		return use{}, false
	}
	found := use{ref: r.Ref, source: api.FromCache}
	if found.ref.Digest != "" {
		found.ref.Tag = ""
	} else if id.Repository == found.ref.Repository {
		found.ref.Digest = id.Digest
	}
	for _, image := range stored[identity(found.ref)] {
		if isPushed(image) {
			found.source = api.FromStandIn
		}
		// A node that has the same content under two names gives the first as its ID.
		found.ref.Digest = cmp.Or(found.ref.Digest, image.Digest)
	}
	return found, found.ref.Digest != ""
}
