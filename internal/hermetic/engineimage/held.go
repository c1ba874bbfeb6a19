package engineimage

import (
	"context"
	"slices"

	dockerimage "github.com/docker/docker/api/types/image"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/cluster/nodeimage"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

const containerdName = "io.containerd.image.name"

// heldImage is an image that the engine has.
type heldImage struct {
	dockerimage.InspectResponse
	// name is the one that it was found by.
	name string
}

// inspect returns nil if the engine has no such image.
func (s *Supplier) inspect(ctx context.Context, name string) (*heldImage, error) {
	details, err := s.Engine.ImageInspect(ctx, name)
	if engine.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &heldImage{InspectResponse: details, name: name}, nil
}

// find is like inspect, and also finds by its digest an image that kreg has loaded.
func (s *Supplier) find(ctx context.Context, ref imageref.Ref, name string) (*heldImage, error) {
	names := []string{name}
	if ref.Digest != "" {
		names = append(names, engine.LoadedName(ref.Repository, ref.Digest).String())
		for loaded, a := range s.aliases.all() {
			if a.ref == ref {
				names = append(names, loaded.String())
			}
		}
	}
	for _, name := range slices.Compact(names) {
		held, err := s.inspect(ctx, name)
		if held != nil || err != nil {
			return held, err
		}
	}
	return nil, nil
}

// refs parses the names that an engine lists.
func refs(names []string) []imageref.Ref {
	var parsed []imageref.Ref
	for _, name := range names {
		if ref, err := (imageref.Home{}).ParseUntagged(name); err == nil {
			parsed = append(parsed, ref)
		}
	}
	return parsed
}

// hasName is false if the engine took the name for an ID, or for one of podman's localhost/.
func (h *heldImage) hasName(ref imageref.Ref) bool {
	return ref.Digest != "" || slices.Contains(refs(h.RepoTags), ref)
}

// wasLoaded reports whether kreg has loaded the image as one of the repository.
func (h *heldImage) wasLoaded(repository string) bool {
	_, found := engine.FindLoadedName(imageref.Home{}, h.RepoTags, repository)
	return found
}

// is reports whether the image is known to be the one at a digest of ref's repository.
func (h *heldImage) is(ref imageref.Ref, digest string) bool {
	pulled := imageref.Ref{Repository: ref.Repository, Digest: digest}
	loaded := engine.LoadedName(ref.Repository, digest)
	return slices.Contains(refs(h.RepoDigests), pulled) || slices.Contains(refs(h.RepoTags), loaded)
}

func (h *heldImage) platform() v1.Platform {
	return v1.Platform{OS: h.Os, Architecture: h.Architecture}
}

func (h *heldImage) isFor(platform v1.Platform) bool {
	return image.Platforms{platform}.Include(&v1.Platform{OS: h.Os, Architecture: h.Architecture, Variant: h.Variant})
}

// isLocal reports whether the held image was built or tagged on this machine, or may have been.
func (j *job) isLocal(ctx context.Context) (bool, error) {
	if j.ref.Digest != "" || j.held.wasLoaded(j.ref.Repository) {
		return false, nil
	}
	if j.local.get(j.ref.WithDigest(j.held.ID)) {
		return true, nil
	}
	digest, err := j.pulledDigest(ctx)
	if err != nil {
		return false, err
	}
	j.local.set(j.ref.WithDigest(j.held.ID), digest == "")
	return digest == "", nil
}

// pulledDigest returns the digest by which the engine itself pulled the held image, or "".
func (j *job) pulledDigest(ctx context.Context) (string, error) {
	// Docker's containerd store annotates what it builds or loads, which spares a question to the registry.
	if j.held.Descriptor != nil && j.held.Descriptor.Annotations[containerdName] != "" {
		return "", nil
	}
	var digests []string
	for _, name := range j.held.RepoDigests {
		// A pull from kreg's own address is one of the upstream's image.
		if ref, err := j.Kreg.Home().ParseUntagged(name); err == nil {
			digests = append(digests, j.Kreg.Home().Format(ref))
		}
	}
	provider := nodeimage.Provider{Engine: j.Engine, Puller: j.puller}
	return provider.RegistryDigest(ctx, j.ref, digests)
}
