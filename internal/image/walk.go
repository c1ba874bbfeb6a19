package image

import (
	"iter"
)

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

// Images yields m if it is an image, or else the images below it. It leaves out
// attestations, which BuildKit files under the platform unknown/unknown.
func (m *Manifest) Images() iter.Seq[*Manifest] {
	return func(yield func(*Manifest) bool) {
		if m.Config != nil {
			if m.Platform == nil || m.Platform.OS != "unknown" {
				yield(m)
			}
			return
		}
		for _, child := range m.Children {
			for image := range child.Images() {
				if !yield(image) {
					return
				}
			}
		}
	}
}

// AbsentPlatforms names the platforms that an index lists but lacks.
func (m *Manifest) AbsentPlatforms() []string {
	var names []string
	for _, d := range m.Absent {
		if d.Platform == nil {
			names = append(names, d.Digest.String())
		} else if d.Platform.OS != "unknown" {
			names = append(names, d.Platform.String())
		}
	}
	return names
}

// TotalSize is the size of all of Blobs.
func (m *Manifest) TotalSize() (size int64) {
	for _, blob := range m.Blobs() {
		size += blob.Size
	}
	return size
}
