package image

import (
	"errors"
	"iter"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// All returns m and the manifests below it, each before its children.
func (m *Manifest) All() []*Manifest {
	all := []*Manifest{m}
	for _, child := range m.Children {
		all = append(all, child.All()...)
	}
	return all
}

// Images yields m if it is an image, or else the images below it. It leaves out
// attestations.
func (m *Manifest) Images() iter.Seq[*Manifest] {
	return func(yield func(*Manifest) bool) {
		for _, manifest := range m.All() {
			isImage := manifest.Config != nil && !isAttestation(manifest.Platform)
			if isImage && !yield(manifest) {
				return
			}
		}
	}
}

// FirstImage returns the first of [Manifest.Images]: for one platform, the one to run.
func (m *Manifest) FirstImage() (*Manifest, error) {
	for first := range m.Images() {
		return first, nil
	}
	return nil, errors.New("its index lists no image")
}

func (m *Manifest) hasImage() bool {
	return len(slices.Collect(m.Images())) > 0
}

// Blobs returns the configs and layers of m and the manifests below it, each
// once, less those that no registry holds.
func (m *Manifest) Blobs() []Blob {
	var blobs []Blob
	seen := map[v1.Hash]bool{}
	for _, manifest := range m.All() {
		for _, blob := range manifest.ownBlobs() {
			if !blob.isForeign() && !seen[blob.Digest] {
				seen[blob.Digest] = true
				blobs = append(blobs, *blob)
			}
		}
	}
	return blobs
}

// ownBlobs points to m's config and layers.
func (m *Manifest) ownBlobs() []*Blob {
	var blobs []*Blob
	if m.Config != nil {
		blobs = append(blobs, m.Config)
	}
	for i := range m.Layers {
		blobs = append(blobs, &m.Layers[i])
	}
	return blobs
}

// TotalSize is the size of all of Blobs.
func (m *Manifest) TotalSize() int64 {
	var size int64
	for _, blob := range m.Blobs() {
		size += blob.Size
	}
	return size
}

// HasForeignLayers reports whether nodes fetch a layer of m from a URL of its
// own, and so never through kreg.
func (m *Manifest) HasForeignLayers() bool {
	for image := range m.Images() {
		if slices.ContainsFunc(image.Layers, Blob.isForeign) {
			return true
		}
	}
	return false
}

// AbsentPlatforms names the platforms that an index lists but lacks.
func (m *Manifest) AbsentPlatforms() []string {
	var names []string
	for _, entry := range m.Absent {
		switch {
		case entry.Platform == nil:
			names = append(names, entry.Digest.String())
		case !isAttestation(entry.Platform):
			names = append(names, entry.Platform.String())
		}
	}
	return names
}

// Lacks returns the Absent entries, at any depth, that platforms include.
func (m *Manifest) Lacks(platforms Platforms) []v1.Descriptor {
	var lacking []v1.Descriptor
	for _, index := range m.All() {
		for _, entry := range index.Absent {
			if platforms.Include(entry.Platform) {
				lacking = append(lacking, entry)
			}
		}
	}
	return lacking
}
