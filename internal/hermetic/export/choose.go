package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Choose returns the images that the user's names mean or, with no names, all
// that is stored or locked. They are in the order of an archive.
func Choose(ctx context.Context, c *client.Client, lock *lockfile.File, names []string) ([]Image, error) {
	all, err := list(ctx, c, lock)
	if err != nil || len(names) == 0 {
		return all, err
	}
	var chosen []Image
	for _, name := range names {
		ref, err := c.Home().Parse(name)
		if err != nil {
			return nil, err
		}
		refs := []imageref.Ref{ref}
		if served, err := c.Home().Served(name); err == nil {
			refs = served
		}
		before := len(chosen)
		for _, ref := range refs {
			// The first is what the name resolves to.
			if i := slices.IndexFunc(all, func(img Image) bool { return means(ref, img.Ref) }); i >= 0 {
				chosen = append(chosen, all[i])
			}
		}
		if len(chosen) > before {
			continue
		}
		img, ok := unlisted(ctx, c, ref)
		if !ok {
			return nil, fmt.Errorf("kreg has no image %s; see `kreg images`, or fetch it with `kreg pull`", name)
		}
		chosen = append(chosen, img)
	}
	if chosen, err = withReferences(ctx, c, chosen, all); err != nil {
		return nil, err
	}
	slices.SortFunc(chosen, compare)
	return slices.Compact(chosen), nil
}

// withReferences adds those of all that the chosen images cannot do without,
// such as a catalog's bundles, under each name that they have.
func withReferences(ctx context.Context, c *client.Client, chosen, all []Image) ([]Image, error) {
	for i := 0; i < len(chosen); i++ {
		m, err := c.Stored(chosen[i].Ref.Repository).Manifest(ctx, chosen[i].Ref.Digest)
		if errors.Is(err, image.ErrNotFound) {
			continue // Gather reports it.
		} else if err != nil {
			return nil, err
		}
		for _, name := range api.References(m.Annotations) {
			_, digest, _ := strings.Cut(name, "@")
			ref, err := imageref.FromString(name)
			for _, img := range all {
				if img.Ref.Digest == digest && !slices.Contains(chosen, img) {
					chosen = append(chosen, img)
				}
			}
			// An image whose tag has moved on is stored, though it may not be listed.
			if err == nil && !slices.ContainsFunc(chosen, func(img Image) bool { return img.Ref.Digest == digest }) {
				if img, ok := unlisted(ctx, c, ref); ok {
					chosen = append(chosen, img)
				}
			}
		}
	}
	return chosen, nil
}

// unlisted finds a manifest that is stored with no name, such as one platform of an index.
func unlisted(ctx context.Context, c *client.Client, ref imageref.Ref) (Image, bool) {
	if ref.Digest == "" {
		return Image{}, false
	}
	img := Image{Ref: imageref.Ref{Repository: ref.Repository, Digest: ref.Digest}, Origin: api.Pushed}
	if _, _, ok := ref.Upstream(); ok {
		img.Origin = api.Cached
	}
	_, err := c.Stored(ref.Repository).Manifest(ctx, ref.Digest)
	return img, err == nil
}

func means(name, img imageref.Ref) bool {
	if name.Digest != "" {
		return name.Repository == img.Repository && name.Digest == img.Digest && (name.Tag == "" || img.Tag == "" || name.Tag == img.Tag)
	}
	return name == img.WithDigest("")
}

func list(ctx context.Context, c *client.Client, lock *lockfile.File) ([]Image, error) {
	stored, err := c.Images(ctx)
	if err != nil {
		return nil, err
	}
	var images []Image
	for _, img := range stored {
		ref, err := imageref.FromString(img.Name)
		if err != nil {
			return nil, err
		}
		next := Image{Ref: ref.WithDigest(img.Digest), Origin: img.Origin}
		// No pull reaches a cached image behind a pin.
		if _, pinned := lock.Lookup(next.Ref); !pinned || !next.isCopy() {
			images = append(images, next)
		}
	}
	for _, ref := range lock.Refs() {
		if !slices.ContainsFunc(images, func(img Image) bool { return img.Ref == ref }) {
			images = append(images, Image{Ref: ref, Origin: api.Pinned})
		}
	}
	slices.SortFunc(images, compare)
	return images, nil
}

// compare sorts by name, and within a name in the order in which a tag resolves.
func compare(a, b Image) int {
	order := []api.Origin{api.Pushed, api.StandIn, api.Pinned, api.Cached}
	return cmp.Or(
		cmp.Compare(a.Ref.Repository, b.Ref.Repository),
		cmp.Compare(a.Ref.Tag, b.Ref.Tag),
		cmp.Compare(slices.Index(order, a.Origin), slices.Index(order, b.Origin)),
		cmp.Compare(a.Ref.Digest, b.Ref.Digest))
}
