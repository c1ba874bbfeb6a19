package workspace

import (
	"context"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Images lists what is stored, sorted by the names that pods use.
func (w *Workspace) Images(ctx context.Context) ([]api.Image, error) {
	c, err := w.registry(ctx)
	if err != nil {
		return nil, err
	}
	images, err := c.Images(ctx)
	if err != nil {
		return nil, err
	}
	for i := range images {
		images[i].Name = PodName(c.Home(), images[i].Name)
	}
	slices.SortStableFunc(images, func(a, b api.Image) int { return strings.Compare(a.Name, b.Name) })
	return images, nil
}

// Prune frees what no name refers to.
func (w *Workspace) Prune(ctx context.Context, prune api.Prune) (api.Pruned, error) {
	c, err := w.registry(ctx)
	if err != nil {
		return api.Pruned{}, err
	}
	return c.Prune(ctx, prune)
}

// Remove removes names. They are given, and returned, as pods use them.
func (w *Workspace) Remove(ctx context.Context, removal api.Removal) ([]api.Removed, error) {
	c, err := w.registry(ctx)
	if err != nil {
		return nil, err
	}
	removal.Names, err = storedNames(ctx, c, removal.Names)
	if err != nil {
		return nil, err
	}
	removed, err := c.Remove(ctx, removal)
	if err != nil {
		return nil, err
	}
	for i := range removed {
		removed[i].Name.Name = PodName(c.Home(), removed[i].Name.Name)
	}
	return removed, nil
}

// storedNames returns the daemon's names for those that a user gives.
func storedNames(ctx context.Context, c *client.Client, names []string) ([]string, error) {
	var stored []string
	for _, name := range names {
		ref, err := c.Home().Parse(name)
		if err != nil {
			return nil, UsageErrorf("%w", err)
		}
		stored = append(stored, ref.String())
		if twin, ok := loadedTwin(ctx, c, name); ok {
			stored = append(stored, twin.String())
		}
	}
	return stored, nil
}

// loadedTwin returns the second name that load and build give an image with no
// host, while both names still mean that image.
func loadedTwin(ctx context.Context, c *client.Client, name string) (imageref.Ref, bool) {
	refs, err := c.Home().Served(name)
	if err != nil || len(refs) < 2 {
		return imageref.Ref{}, false
	}
	first, firstErr := c.Stored(refs[0].Repository).Manifest(ctx, refs[0].Tag)
	twin, twinErr := c.Stored(refs[1].Repository).Manifest(ctx, refs[1].Tag)
	return refs[1], firstErr == nil && twinErr == nil && first.Digest == twin.Digest
}

// PodName turns a name of the daemon's API into the one that pods and commands take.
func PodName(home imageref.Home, name string) string {
	ref, err := imageref.FromString(name)
	if err != nil {
		return name
	}
	return home.Format(ref)
}
