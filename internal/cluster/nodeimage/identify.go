package nodeimage

import (
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/host/engine"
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
	names, err := p.loadedAs(ctx, ref)
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		return names, nil
	}
	details, _, err := p.inspect(ctx, id)
	if err != nil {
		return nil, err
	}
	// A run loads an image, and then gives it its own tag too.
	if loaded, ok := engine.FindLoadedName(p.Puller.Kreg.Home(), details.RepoTags, ref.Repository); ok {
		return p.loadedAs(ctx, loaded)
	}
	ref.Digest, err = p.RegistryDigest(ctx, ref, details.RepoDigests)
	if err != nil {
		return nil, err
	}
	if ref.Digest == "" {
		return nil, nil
	}
	return []imageref.Ref{ref}, nil
}

// loadedAs returns the locked and stored names that Ensure would load as local.
func (p Provider) loadedAs(ctx context.Context, local imageref.Ref) ([]imageref.Ref, error) {
	stored, err := p.Puller.Kreg.Images(ctx)
	if err != nil {
		return nil, err
	}
	names := p.Puller.Lock.Refs()
	for _, image := range stored {
		if ref, err := imageref.FromString(image.Name); err == nil && !image.OtherProject {
			names = append(names, ref.WithDigest(image.Digest))
		}
	}
	isOther := func(ref imageref.Ref) bool { return engine.LoadedName(ref.Repository, ref.Digest) != local }
	return slices.DeleteFunc(names, isOther), nil
}
