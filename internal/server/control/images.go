package control

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Images lists what is stored, sorted by name. The rows of one name are in the
// order that it resolves: stand-in, pin, cache.
func (c *Control) Images(ctx context.Context) ([]api.Image, error) {
	served, _ := c.Pins(ctx)
	pins, err := parsePins(served.Images)
	if err != nil {
		return nil, err
	}
	stored, err := c.store.Images(ctx, pins)
	if err != nil {
		return nil, err
	}
	images := make([]api.Image, 0, len(stored))
	for _, image := range stored {
		if image.Origin != store.Cached || c.cache.Pin(image.Repo, image.Tag) != image.Digest {
			images = append(images, describeImage(image))
		}
	}
	order := []api.Origin{api.StandIn, api.Pinned, api.Cached}
	slices.SortFunc(images, func(a, b api.Image) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), slices.Index(order, a.Origin)-slices.Index(order, b.Origin), cmp.Compare(a.Digest, b.Digest))
	})
	return images, nil
}

func describeImage(image store.Image) api.Image {
	name := describeName(image.Name)
	return api.Image{Name: name.Name, Digest: name.Digest, Origin: name.Origin, Size: image.Size, LastUsed: image.LastUsed.UTC()}
}

func describeName(name store.Name) api.Name {
	origin := api.Pushed
	switch {
	case name.Origin == store.Cached:
		origin = api.Cached
	case name.Origin == store.Pinned:
		origin = api.Pinned
	case name.Tag != "" && imageref.IsUpstream(name.Repo):
		origin = api.StandIn
	}
	return api.Name{Name: name.String(), Digest: string(name.Digest), Origin: origin}
}

// SetNames points all of the names at stored manifests, or none. A pinned name
// is stored as a cached one, since pins come only from a project.
func (c *Control) SetNames(_ context.Context, names []api.Name) error {
	var tags []store.Name
	for _, sent := range names {
		name, err := parseName(sent.Name, sent.Digest)
		if err != nil {
			return err
		}
		switch {
		case name.Digest == "":
			return invalidf("%s needs a digest", name)
		case sent.Origin == api.Pushed || sent.Origin == api.StandIn:
			name.Origin = store.Pushed
		case (sent.Origin == api.Cached || sent.Origin == api.Pinned) && imageref.IsUpstream(name.Repo):
			name.Origin = store.Cached
		default:
			return invalidf("%s cannot have the origin %q", name, sent.Origin)
		}
		tags = append(tags, name)
	}
	err := c.store.SetTags(tags)
	if errors.Is(err, store.ErrNotFound) {
		return invalidf("%w; push it first. No name was changed", err)
	}
	return err
}
