package export

import (
	"context"
	"errors"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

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

	entries []entry
}

type entry struct {
	Image
	manifest *image.Manifest
}

// Gather reads the manifests of images from what kreg has stored.
func Gather(ctx context.Context, c *client.Client, images []Image) (*Contents, error) {
	contents := &Contents{}
	seen := map[imageref.Ref]bool{}
	for _, img := range images {
		source := c.Stored(img.Ref.Repository)
		m, err := image.Read(ctx, source, img.Ref.Digest)
		if errors.Is(err, image.ErrNotFound) {
			contents.Incomplete = append(contents.Incomplete, img)
			continue
		} else if err != nil {
			return nil, err
		}
		contents.Images = append(contents.Images, img)
		if err := contents.add(ctx, source, entry{img, m}, seen); err != nil {
			return nil, err
		}
	}
	var err error
	contents.entries, err = withTwins(contents.entries)
	return contents, err
}

// withTwins repeats each name that has one of Docker's media types as an OCI
// index. Asked for a name, skopeo 1.9 passes over entries of any other type. An
// entry that is alone needs no name, and would need one beside a twin.
func withTwins(entries []entry) ([]entry, error) {
	var all []entry
	for _, e := range entries {
		all = append(all, e)
		m := *e.manifest
		switch {
		case e.role != named || len(entries) == 1:
			continue
		case m.MediaType == types.DockerManifestList: // The two have the same fields.
			m.MediaType = types.OCIImageIndex
			e.manifest = &m
		case m.MediaType == types.DockerManifestSchema2:
			var err error
			if e.manifest, err = image.Index(&m); err != nil {
				return nil, err
			}
		default:
			continue
		}
		e.role = twin
		all = append(all, e)
	}
	return all, nil
}

// add adds an entry, and the referrers of its manifests unless they are seen.
func (c *Contents) add(ctx context.Context, source image.Repository, e entry, seen map[imageref.Ref]bool) error {
	c.entries = append(c.entries, e)
	for _, subject := range e.manifest.All() {
		ref := imageref.Ref{Repository: e.Ref.Repository, Digest: subject.Digest.String()}
		if seen[ref] {
			continue
		}
		seen[ref] = true
		referrers, err := source.Referrers(ctx, ref.Digest)
		if err != nil {
			return err
		}
		slices.SortFunc(referrers, func(a, b v1.Descriptor) int { return strings.Compare(a.Digest.Hex, b.Digest.Hex) })
		for _, d := range referrers {
			m, err := image.Read(ctx, source, d.Digest.String())
			if err == nil {
				err = c.add(ctx, source, entry{Image{Ref: ref.WithDigest(d.Digest.String()), Origin: e.Origin, role: referrer}, m}, seen)
			}
			if err != nil && !errors.Is(err, image.ErrNotFound) {
				return err
			}
		}
	}
	return nil
}

// Size is about the size of the archive.
func (c *Contents) Size() (total int64) {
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
