package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Images lists what is stored, sorted by name. The rows of one name are in the
// order that it resolves: stand-in, pin, cache, and then other projects' mirrors.
func (c *Control) Images(ctx context.Context, call *Call) ([]api.Image, error) {
	project := call.Project
	stored, err := c.store.Images(ctx, project.Pins.Names())
	if err != nil {
		return nil, err
	}
	stored = slices.DeleteFunc(stored, func(image store.Image) bool {
		isPinnedToo := image.Origin == store.Cached && project.Pins.Digest(image.Repo, image.Tag) == image.Digest
		return isPinnedToo || isFile(image)
	})
	slices.SortFunc(stored, func(a, b store.Image) int {
		return cmp.Or(cmp.Compare(rank(project, a.Name), rank(project, b.Name)), cmp.Compare(a.Digest, b.Digest))
	})
	images := describeImages(project, stored)
	slices.SortStableFunc(images, func(a, b api.Image) int { return cmp.Compare(a.Name, b.Name) })
	return images, nil
}

func isFile(image store.Image) bool { return artifact.IsReserved(image.Repo) }

// rank is lower for the digest that a tag resolves to first.
func rank(project projects.Project, name store.Name) int {
	switch name.Origin {
	case store.Pushed:
		return -2
	case store.Pinned:
		return -1
	}
	mirrors := project.Mirrors.Of(name.Repo)
	if i := slices.Index(mirrors, name.Mirror); i >= 0 {
		return i
	}
	return len(mirrors)
}

// describeImages has one row for a cached tag that several mirrors agree on.
func describeImages(project projects.Project, stored []store.Image) []api.Image {
	images := make([]api.Image, 0, len(stored))
	seen := map[api.Name]bool{}
	for _, image := range stored {
		name := describeName(image.Name)
		row := api.Image{
			Name:     name.Name,
			Digest:   name.Digest,
			Origin:   name.Origin,
			Size:     image.Size,
			LastUsed: image.LastUsed.UTC(),
		}
		if image.Origin == store.Cached {
			if seen[name] {
				continue
			}
			seen[name] = true
			row.Mirror = image.Mirror
			row.OtherProject = !slices.Contains(project.Mirrors.Of(image.Repo), image.Mirror)
		}
		images = append(images, row)
	}
	return images
}

func describeName(name store.Name) api.Name {
	return api.Name{Name: name.String(), Digest: string(name.Digest), Origin: originOf(name)}
}

func originOf(name store.Name) api.Origin {
	switch {
	case name.Origin == store.Cached:
		return api.Cached
	case name.Origin == store.Pinned:
		return api.Pinned
	case name.Tag != "" && imageref.IsUpstream(name.Repo):
		return api.StandIn
	}
	return api.Pushed
}
