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
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return all, nil
	}
	inventory := inventory{client: c, images: all}
	var chosen []Image
	for _, name := range names {
		named, err := inventory.named(ctx, name)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, named...)
	}
	// Companions may have companions of their own, so the list grows while it is read.
	for i := 0; i < len(chosen); i++ {
		companions, err := inventory.companions(ctx, chosen[i], chosen)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, companions...)
	}
	slices.SortFunc(chosen, compare)
	return slices.Compact(chosen), nil
}

// inventory is all that could be exported, in the order of compare.
type inventory struct {
	client *client.Client
	images []Image
}

// named returns what a name resolves to, under each tag that it is served as.
func (inv inventory) named(ctx context.Context, name string) ([]Image, error) {
	ref, err := inv.client.Home().Parse(name)
	if err != nil {
		return nil, err
	}
	refs := []imageref.Ref{ref}
	if served, err := inv.client.Home().Served(name); err == nil {
		refs = served
	}
	var found []Image
	for _, ref := range refs {
		if first, ok := inv.resolve(ref); ok {
			found = append(found, first)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	if unlisted, ok := inv.unlisted(ctx, ref); ok {
		return []Image{unlisted}, nil
	}
	return nil, fmt.Errorf("kreg has no image %s; see `kreg images`, or fetch it with `kreg pull`", name)
}

func (inv inventory) resolve(ref imageref.Ref) (Image, bool) {
	at := slices.IndexFunc(inv.images, func(listed Image) bool { return means(ref, listed.Ref) })
	if at < 0 {
		return Image{}, false
	}
	return inv.images[at], true
}

// companions returns what travels with an image and is not chosen yet: cosign's
// tags, and the images that it cannot do without, such as a catalog's bundles.
func (inv inventory) companions(ctx context.Context, of Image, chosen []Image) ([]Image, error) {
	m, err := inv.client.Stored(of.Ref.Repository).Manifest(ctx, of.Ref.Digest)
	if errors.Is(err, image.ErrNotFound) {
		return nil, nil // Gather reports it.
	}
	if err != nil {
		return nil, err
	}
	var found []Image
	for _, tag := range m.SignatureTags() {
		if signature, ok := inv.resolve(imageref.Ref{Repository: of.Ref.Repository, Tag: tag}); ok {
			found = append(found, signature)
		}
	}
	for _, name := range api.References(m.Annotations) {
		found = append(found, inv.referenced(ctx, name, chosen)...)
	}
	return slices.DeleteFunc(found, func(companion Image) bool { return slices.Contains(chosen, companion) }), nil
}

// referenced returns the image NAME@DIGEST under each name that it has.
func (inv inventory) referenced(ctx context.Context, name string, chosen []Image) []Image {
	_, digest, _ := strings.Cut(name, "@")
	var found []Image
	for _, candidate := range slices.Concat(inv.images, chosen) {
		if candidate.Ref.Digest == digest {
			found = append(found, candidate)
		}
	}
	ref, err := imageref.FromString(name)
	if len(found) > 0 || err != nil {
		return found
	}
	// An image whose tag has moved on is stored, though it may not be listed.
	if unlisted, ok := inv.unlisted(ctx, ref); ok {
		return []Image{unlisted}
	}
	return nil
}

// unlisted finds a manifest that is stored with no name, such as one platform of an index.
func (inv inventory) unlisted(ctx context.Context, ref imageref.Ref) (Image, bool) {
	if ref.Digest == "" {
		return Image{}, false
	}
	found := Image{Ref: imageref.Ref{Repository: ref.Repository, Digest: ref.Digest}, Origin: api.Pushed}
	if imageref.IsUpstream(ref.Repository) {
		found.Origin = api.Cached
	}
	_, err := inv.client.Stored(ref.Repository).Resolve(ctx, ref.Digest)
	return found, err == nil
}

// means reports whether the user's name is one for a listed image.
func means(name, listed imageref.Ref) bool {
	if name.Digest == "" {
		return name == listed.WithDigest("")
	}
	tagsAgree := name.Tag == "" || listed.Tag == "" || name.Tag == listed.Tag
	return name.Repository == listed.Repository && name.Digest == listed.Digest && tagsAgree
}

func list(ctx context.Context, c *client.Client, lock *lockfile.File) ([]Image, error) {
	stored, err := c.Images(ctx)
	if err != nil {
		return nil, err
	}
	var images []Image
	for _, listed := range stored {
		if listed.OtherProject {
			continue
		}
		ref, err := imageref.FromString(listed.Name)
		if err != nil {
			return nil, err
		}
		next := Image{Ref: ref.WithDigest(listed.Digest), Origin: listed.Origin}
		// No pull reaches a cached image behind a pin.
		if _, pinned := lock.Lookup(next.Ref); !pinned || !next.isCopy() {
			images = append(images, next)
		}
	}
	for _, ref := range lock.Refs() {
		if !slices.ContainsFunc(images, func(listed Image) bool { return listed.Ref == ref }) {
			images = append(images, Image{Ref: ref, Origin: api.Pinned})
		}
	}
	slices.SortFunc(images, compare)
	return images, nil
}

// lockedImages returns the pins, whatever stands in for them.
func lockedImages(lock *lockfile.File) []Image {
	var images []Image
	for _, ref := range lock.Refs() {
		images = append(images, Image{Ref: ref, Origin: api.Pinned})
	}
	slices.SortFunc(images, compare)
	return images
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
