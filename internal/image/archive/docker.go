package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/internal/image"
)

// savedImage is an entry of docker save's manifest.json.
type savedImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

var errNoWholeImage = errors.New("no platform has all its blobs")

// Incomplete returns the error for an image that Docker could save only in part. Its
// containerd store does not download a layer that it has already unpacked for another
// image, and then has none to save.
func Incomplete(cause error) error {
	return fmt.Errorf("the engine saved only part of the image (%w), and saving it again will not help; "+
		"get it from its registry with `kreg pull`, or build it with `docker build --no-cache --pull`", cause)
}

// dockerImages reads the output of docker save. From Docker 25 that is also an
// OCI layout, whose manifests keep their digests. But some versions leave images
// out of it or misorder their layers, so manifest.json has the last word.
func (a *Archive) dockerImages(ctx context.Context, manifestJSON, indexJSON []byte) ([]Image, error) {
	var saved []savedImage
	if err := json.Unmarshal(manifestJSON, &saved); err != nil {
		return nil, damaged(fmt.Errorf("manifest.json: %w", err))
	}
	var images []Image
	if indexJSON != nil {
		var err error
		images, err = a.layoutImages(ctx, indexJSON, len(saved) > 0)
		if errors.Is(err, image.ErrNotFound) {
			return nil, Incomplete(errNoWholeImage)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, entry := range saved {
		var err error
		images, err = a.addSaved(images, entry)
		// Docker writes both lists after the blobs, so this archive was not cut short.
		if indexJSON != nil && errors.Is(err, fs.ErrNotExist) {
			return nil, Incomplete(err)
		}
		if err != nil {
			return nil, damaged(err)
		}
	}
	return images, nil
}

// addSaved adds an entry of manifest.json to the images so far, or corrects and
// names the one that is the same image.
func (a *Archive) addSaved(images []Image, entry savedImage) ([]Image, error) {
	data, err := a.document(entry.Config)
	if err != nil {
		return nil, err
	}
	config := image.BlobOf(types.OCIConfigJSON, data)
	parsed, err := v1.ParseConfigFile(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", entry.Config, err)
	}
	at := find(images, config.Digest, entry.RepoTags)
	if at < 0 {
		at = len(images)
		images = append(images, Image{})
	}
	saved := &images[at]
	if saved.Manifest == nil || isMisordered(saved.Manifest, parsed.RootFS.DiffIDs) {
		saved.Manifest, err = a.makeManifest(config, entry.Layers, parsed.RootFS.DiffIDs)
		if err != nil {
			return nil, err
		}
		saved.Made = true
	}
	for _, name := range entry.RepoTags {
		if !slices.ContainsFunc(images, func(other Image) bool { return slices.Contains(other.Names, name) }) {
			saved.addName(name)
		}
	}
	return images, nil
}

// find returns the image that has this config, preferring one of these names, or -1.
func find(images []Image, config v1.Hash, names []string) int {
	found := -1
	for at, candidate := range images {
		named := slices.ContainsFunc(names, func(name string) bool { return slices.Contains(candidate.Names, name) })
		for m := range candidate.Images() {
			if m.Config.Digest == config && (found < 0 || named) {
				found = at
			}
		}
	}
	return found
}

// isMisordered relies on an uncompressed layer's digest being its diff ID.
func isMisordered(m *image.Manifest, diffIDs []v1.Hash) bool {
	matches := func(layer image.Blob, diffID v1.Hash) bool {
		return !layer.IsUncompressed() || layer.Digest == diffID
	}
	return m.Config != nil && !slices.EqualFunc(m.Layers, diffIDs, matches)
}

func (a *Archive) makeManifest(config image.Blob, paths []string, diffIDs []v1.Hash) (*image.Manifest, error) {
	if len(paths) != len(diffIDs) {
		return nil, fmt.Errorf("manifest.json lists %d layers for an image that has %d", len(paths), len(diffIDs))
	}
	var layers []image.Blob
	for i, path := range paths {
		descriptor, err := a.describeLayer(path, diffIDs[i])
		if err != nil {
			return nil, fmt.Errorf("layer %s: %w", path, err)
		}
		open := func(context.Context) (io.ReadCloser, error) {
			content, _, err := a.files.open(path)
			return content, err
		}
		layers = append(layers, image.Blob{Descriptor: descriptor, Open: open})
	}
	return image.New(config, layers)
}

// describeLayer does not read an uncompressed layer: its digest is its diff ID,
// which the registry checks if it is ever sent the layer.
func (a *Archive) describeLayer(path string, diffID v1.Hash) (v1.Descriptor, error) {
	r, size, err := a.files.open(path)
	if err != nil {
		return v1.Descriptor{}, err
	}
	defer r.Close()
	hasher, err := v1.Hasher("sha256")
	if err != nil {
		return v1.Descriptor{}, err
	}
	stored := io.TeeReader(r, hasher)
	plain, kind, err := decompress(stored)
	if err != nil {
		return v1.Descriptor{}, err
	}
	defer plain.Close()
	descriptor := v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: diffID, Size: size}
	switch kind {
	case none:
		return descriptor, nil
	case withGzip:
		descriptor.MediaType = types.OCILayer
	case withZstd:
		descriptor.MediaType = types.OCILayerZStd
	default:
		return descriptor, fmt.Errorf("containerd cannot unpack %s", kind)
	}
	got, _, err := v1.SHA256(plain)
	if err != nil {
		return descriptor, err
	}
	if got != diffID {
		return descriptor, fmt.Errorf("its content is %s, and the image wants %s", got, diffID)
	}
	if _, err := io.Copy(io.Discard, stored); err != nil {
		return descriptor, err
	}
	descriptor.Digest = v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", hasher.Sum(nil))}
	return descriptor, nil
}
