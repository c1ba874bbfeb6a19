package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image"
)

// Annotations of index.json's entries.
const (
	containerdName    = "io.containerd.image.name"
	containerdSubject = "io.containerd.manifest.subject"
	ociName           = "org.opencontainers.image.ref.name"
)

// layoutImages reads an OCI layout. With lenient set it leaves out the entries
// that are not whole, for the caller to find another way.
func (a *Archive) layoutImages(ctx context.Context, indexJSON []byte, lenient bool) ([]Image, error) {
	index, err := image.Parse(indexJSON, digest.Canonical)
	if err != nil {
		return nil, damaged(fmt.Errorf("index.json: %w", err))
	}
	if isOneImage(index.Manifests) {
		return a.onlyImage(ctx, "index.json")
	}
	var images []Image
	for _, entry := range index.Manifests {
		name := entryName(entry)
		if at := slices.IndexFunc(images, func(i Image) bool { return i.Digest == entry.Digest }); at >= 0 {
			images[at].addName(name)
			continue
		}
		m, err := image.Read(ctx, blobs{a}, entry.Digest.String())
		attached := entry.Annotations[containerdSubject] != ""
		if errors.Is(err, image.ErrNotFound) && (lenient || attached) {
			continue
		}
		if err != nil {
			return nil, damaged(err)
		}
		if name == "" && (attached || m.Subject != nil) {
			a.Add(m)
			continue
		}
		saved := Image{Manifest: m}
		saved.addName(name)
		images = append(images, saved)
	}
	return images, nil
}

// isOneImage reports whether index.json's entries are the platforms of one image.
func isOneImage(entries []v1.Descriptor) bool {
	platforms := map[string]bool{}
	for _, entry := range entries {
		if entry.Platform == nil || entry.Annotations[containerdName]+entry.Annotations[ociName] != "" {
			return false
		}
		platforms[entry.Platform.String()] = true
	}
	return len(entries) > 1 && len(platforms) == len(entries)
}

// entryName returns "" when an entry has only a tag, as Docker and skopeo write
// in the OCI annotation.
func entryName(entry v1.Descriptor) string {
	if name := entry.Annotations[containerdName]; name != "" {
		return name
	}
	if name := entry.Annotations[ociName]; strings.ContainsAny(name, "/:") {
		return name
	}
	return ""
}

// addName ignores a name that has no tag, such as that of an image saved by digest.
func (i *Image) addName(name string) {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return
	}
	tagged, ok := reference.TagNameOnly(named).(reference.Tagged)
	if !ok {
		return
	}
	if name := reference.FamiliarName(named) + ":" + tagged.Tag(); !slices.Contains(i.Names, name) {
		i.Names = append(i.Names, name)
	}
}

// blobs is an image.Source that finds an archive's files by digest.
type blobs struct{ archive *Archive }

// find returns the name and the size of the file that has this digest.
func (b blobs) find(hash v1.Hash) (string, int64, error) {
	names := []string{"blobs/" + hash.Algorithm + "/" + hash.Hex, hash.Hex, hash.Hex + ".manifest.json"}
	for _, name := range names {
		content, size, err := b.archive.files.open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return "", 0, err
		}
		return name, size, content.Close()
	}
	return "", 0, fmt.Errorf("%s was %w", hash, image.ErrNotFound)
}

// Manifest takes a digest or a file's name.
func (b blobs) Manifest(_ context.Context, reference string) (*image.Manifest, error) {
	name := reference
	if hash, err := v1.NewHash(reference); err == nil {
		name, _, err = b.find(hash)
		if err != nil {
			return nil, err
		}
	}
	raw, err := b.archive.document(name)
	if err != nil {
		return nil, err
	}
	return image.ParseAs(raw, reference)
}

func (b blobs) Has(_ context.Context, blob v1.Descriptor) (bool, error) {
	_, size, err := b.find(blob.Digest)
	if errors.Is(err, image.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if size != blob.Size {
		return false, fmt.Errorf("blob %s has %d bytes instead of %d", blob.Digest, size, blob.Size)
	}
	return true, nil
}

func (b blobs) Blob(_ context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	name, _, err := b.find(blob.Digest)
	if err != nil {
		return nil, err
	}
	r, _, err := b.archive.files.open(name)
	return r, err
}
