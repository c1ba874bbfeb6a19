package export

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Contents are the images for an archive, with every platform of them that
// kreg holds whole, and their referrers.
type Contents struct {
	Images []Image
	// Incomplete are the images that are left out, since no platform is whole.
	// A node does not ask for the layers that it has, so kreg may never see them.
	Incomplete []Image
	// Lacking are the items that are left out, since their content is not stored.
	Lacking []api.Item

	entries []entry
}

type entry struct {
	Image
	manifest *image.Manifest
}

// Gather reads the manifests of images and items from what kreg has stored.
func Gather(ctx context.Context, c *client.Client, images []Image, items ...api.Item) (*Contents, error) {
	contents := &Contents{}
	var entries []entry
	added := map[imageref.Ref]bool{} // referrers
	for _, chosen := range images {
		stored := c.Stored(chosen.Ref.Repository)
		m, err := image.Read(ctx, stored, chosen.Ref.Digest)
		if errors.Is(err, image.ErrNotFound) {
			contents.Incomplete = append(contents.Incomplete, chosen)
			continue
		}
		if err != nil {
			return nil, err
		}
		contents.Images = append(contents.Images, chosen)
		entries = append(entries, entry{chosen, m})

		referrers, err := image.ReadReferrers(ctx, stored, m)
		if err != nil {
			return nil, err
		}
		for _, about := range referrers {
			ref := imageref.Ref{Repository: chosen.Ref.Repository, Digest: about.Digest.String()}
			if !added[ref] {
				added[ref] = true
				entries = append(entries, entry{Image{Ref: ref, Origin: chosen.Origin, role: referrer}, about})
			}
		}
	}
	files, err := contents.gatherFiles(ctx, c, items)
	if err != nil {
		return nil, err
	}
	entries, err = withTwins(append(entries, files...))
	if err != nil {
		return nil, err
	}
	contents.entries = entries
	return contents, nil
}

// withTwins repeats each name that has one of Docker's media types as an OCI
// index. Asked for a name, skopeo 1.9 passes over entries of any other type. An
// entry that is alone needs no name, and would need one beside a twin.
func withTwins(entries []entry) ([]entry, error) {
	if len(entries) == 1 {
		return entries, nil
	}
	var all []entry
	for _, e := range entries {
		all = append(all, e)
		if e.role != named {
			continue
		}
		index, err := asOCIIndex(e.manifest)
		if err != nil {
			return nil, err
		}
		if index != nil {
			e.role = twin
			e.manifest = index
			all = append(all, e)
		}
	}
	return all, nil
}

// asOCIIndex returns nil for a manifest whose type is not Docker's.
func asOCIIndex(m *image.Manifest) (*image.Manifest, error) {
	switch m.MediaType {
	case types.DockerManifestList: // The two have the same fields.
		index := *m
		index.MediaType = types.OCIImageIndex
		return &index, nil
	case types.DockerManifestSchema2:
		return image.Index(m)
	}
	return nil, nil
}

// Size is about the size of the archive.
func (c *Contents) Size() int64 {
	var total int64
	for _, blob := range c.blobs() {
		total += blob.Size
	}
	return total
}

// blobs returns each manifest before its children, and then configs and layers.
func (c *Contents) blobs() []image.Blob {
	var manifests, rest []image.Blob
	for _, e := range c.entries {
		for _, m := range e.manifest.All() {
			manifests = append(manifests, m.AsBlob())
		}
		rest = append(rest, e.manifest.Blobs()...)
	}
	seen := map[v1.Hash]bool{}
	return slices.DeleteFunc(append(manifests, rest...), func(blob image.Blob) bool {
		repeated := seen[blob.Digest]
		seen[blob.Digest] = true
		return repeated
	})
}
