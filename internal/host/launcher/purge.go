package launcher

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// EngineImage is an image that kreg has put into the engine.
type EngineImage struct {
	Name string
	Size int64
	// KeptBecause says why the image is still there. It is empty if it was removed.
	KeptBecause string
}

// PurgeImages removes from the engine the images that kreg made and nothing uses:
// its own, those that it loaded for kind, and this registry's builds. It returns
// them all, removed or kept, sorted by name.
func (d *Daemon) PurgeImages(ctx context.Context, e *engine.Engine) ([]EngineImage, error) {
	images, err := e.ImageList(ctx, image.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the engine's images: %w", err)
	}
	containers, err := e.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return nil, fmt.Errorf("listing the engine's containers: %w", err)
	}
	var results []EngineImage
	for _, stored := range images {
		usersTags := slices.DeleteFunc(slices.Clone(stored.RepoTags), d.madeImage)
		for _, name := range stored.RepoTags {
			if !d.madeImage(name) {
				continue
			}
			result := EngineImage{Name: name, Size: stored.Size, KeptBecause: neededBy(containers, stored.ID, name)}
			if result.KeptBecause == "" {
				result.KeptBecause = removeImage(ctx, e, name, usersTags)
			}
			results = append(results, result)
		}
	}
	slices.SortFunc(results, func(a, b EngineImage) int { return strings.Compare(a.Name, b.Name) })
	return results, ctx.Err()
}

// madeImage reports whether name is one that kreg gives to images in the engine.
func (d *Daemon) madeImage(name string) bool {
	builds := fmt.Sprintf("localhost/kreg-build-%d:", d.Home.Port)
	return strings.HasPrefix(name, ownImagePrefix) || strings.HasPrefix(name, builds) || engine.IsLoadedName(name)
}

// neededBy says who needs an image, or returns "".
func neededBy(containers []container.Summary, id, name string) string {
	for _, c := range containers {
		// podman's list may leave out the algorithm.
		if strings.TrimPrefix(c.ImageID, "sha256:") == strings.TrimPrefix(id, "sha256:") {
			return fmt.Sprintf("the container %s uses it", engine.ContainerName(c))
		}
	}
	// All registries load a node image under one name, and another may be about to run it.
	for _, c := range containers {
		if engine.IsLoadedName(name) && c.Labels[specLabel] != "" {
			return fmt.Sprintf("the registry %s shares it", engine.ContainerName(c))
		}
	}
	return ""
}

// removeImage returns "" if the image is gone, and otherwise the reason.
func removeImage(ctx context.Context, e *engine.Engine, name string, otherTags []string) string {
	_, err := e.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true})
	if err != nil && !engine.IsNotFound(err) {
		return err.Error()
	}
	if len(otherTags) > 0 {
		return "it is also tagged " + strings.Join(otherTags, ", ")
	}
	return ""
}
