package nodeimage

import (
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Identify returns the names, with digests, of the image that a node was made
// from, and none for one that was made on this machine. name is what kind was
// given, and id what that meant to the engine then.
func (p Provider) Identify(ctx context.Context, name, id string) ([]imageref.Ref, error) {
	ref, err := p.Puller.Kreg.Home().Parse(name)
	if err != nil {
		return nil, nil // An image ID.
	}
	if ref.Digest != "" {
		ref.Tag = ""
		return []imageref.Ref{ref}, nil
	}
	if names, err := p.loadedAs(ctx, ref); err != nil || len(names) > 0 {
		return names, err
	}
	digests, _, err := p.Engine.RepoDigests(ctx, id)
	pin, _ := p.Puller.Lock.Lookup(ref)
	if ref.Digest = digestIn(digests, ref, pin); ref.Digest == "" {
		return nil, err
	}
	return []imageref.Ref{ref}, nil
}

// loadedAs returns the locked and stored names that Ensure would load as local.
func (p Provider) loadedAs(ctx context.Context, local imageref.Ref) ([]imageref.Ref, error) {
	names := p.Puller.Lock.Refs()
	stored, err := p.Puller.Kreg.Images(ctx)
	for _, image := range stored {
		if ref, err := imageref.FromString(image.Name); err == nil {
			names = append(names, ref.WithDigest(image.Digest))
		}
	}
	return slices.DeleteFunc(names, func(ref imageref.Ref) bool {
		return ref.Repository != local.Repository || localTag(ref.Digest) != local.Tag
	}), err
}
