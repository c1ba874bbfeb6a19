package artifact

import (
	"context"
	"io"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/imageref"
)

// StoreCached is like Store for a copy of an upstream's image, which does not
// become a stand-in.
func StoreCached(ctx context.Context, c *client.Client, m *Manifest, ref imageref.Ref) error {
	pusher, err := remote.NewPusher(c.Options(ctx, client.StoredOnly, client.AsCached)...)
	if err != nil {
		return err
	}
	return writer{pusher: pusher}.write(ctx, c.Reference(ref), m)
}

// StoreBlob writes one blob ahead of its manifest. It does not open a blob that
// kreg holds under any name.
func StoreBlob(ctx context.Context, c *client.Client, repository string, blob Blob, sent io.Writer) error {
	pusher, err := remote.NewPusher(c.Options(ctx, client.StoredOnly)...)
	if err != nil {
		return err
	}
	return writer{pusher: pusher, sent: sent}.upload(ctx, c.Repository(repository).Digest(blob.Digest.String()), blob)
}

// All returns m and the manifests below it, each before its children.
func (m *Manifest) All() []*Manifest {
	all := []*Manifest{m}
	for _, child := range m.Children {
		all = append(all, child.All()...)
	}
	return all
}

// Blobs returns the configs and layers of m and the manifests below it, each
// once, less those that no registry holds.
func (m *Manifest) Blobs() []Blob {
	var blobs []Blob
	seen := map[string]bool{}
	for _, image := range m.All() {
		if image.Config == nil {
			continue
		}
		for _, blob := range append([]Blob{*image.Config}, image.Layers...) {
			if !isForeign(blob.Descriptor) && !seen[blob.Digest.String()] {
				seen[blob.Digest.String()] = true
				blobs = append(blobs, blob)
			}
		}
	}
	return blobs
}

// HasForeignLayers reports whether nodes fetch a layer of m from a URL of its
// own, and so never through kreg.
func (m *Manifest) HasForeignLayers() bool {
	for image := range m.Images() {
		for _, layer := range image.Layers {
			if isForeign(layer.Descriptor) {
				return true
			}
		}
	}
	return false
}
