package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"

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
	index, err := v1.ParseIndexManifest(bytes.NewReader(indexJSON))
	if err != nil {
		return nil, damaged(fmt.Errorf("index.json: %w", err))
	}
	if isOneImage(index.Manifests) {
		m, err := image.Read(ctx, blobs{a}, "index.json")
		return []Image{{Manifest: m}}, err
	}
	var images []Image
	var referrers []*image.Manifest
	for _, entry := range index.Manifests {
		name := entryName(entry)
		at := slices.IndexFunc(images, func(i Image) bool { return i.Digest == entry.Digest })
		if at < 0 {
			m, err := image.Read(ctx, blobs{a}, entry.Digest.String())
			attached := entry.Annotations[containerdSubject] != ""
			switch {
			case errors.Is(err, image.ErrNotFound) && (lenient || attached):
				continue
			case err != nil:
				return nil, damaged(err)
			case name == "" && (attached || m.Subject != nil):
				referrers = append(referrers, m)
				continue
			}
			at, images = len(images), append(images, Image{Manifest: m})
		}
		images[at].addName(name)
	}
	for i := range images {
		images[i].adopt(referrers)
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

// adopt takes the referrers that are about the image, a platform of it, or each other.
func (i *Image) adopt(referrers []*image.Manifest) {
	subjects := append([]*image.Manifest{i.Manifest}, i.Children...)
	for n := 0; n < len(subjects); n++ {
		for _, m := range referrers {
			if m.Subject != nil && m.Subject.Digest == subjects[n].Digest {
				i.Referrers, subjects = append(i.Referrers, m), append(subjects, m)
			}
		}
	}
}

// blobs finds an archive's files by digest.
type blobs struct{ *Archive }

func (b blobs) path(digest v1.Hash) (string, int64, error) {
	for _, name := range []string{"blobs/" + digest.Algorithm + "/" + digest.Hex, digest.Hex, digest.Hex + ".manifest.json"} {
		if r, size, err := b.files.open(name); err == nil {
			return name, size, r.Close()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", 0, err
		}
	}
	return "", 0, fmt.Errorf("%s was %w", digest, image.ErrNotFound)
}

// Manifest takes a digest or a file's name.
func (b blobs) Manifest(_ context.Context, ref string) ([]byte, error) {
	if digest, err := v1.NewHash(ref); err == nil {
		if ref, _, err = b.path(digest); err != nil {
			return nil, err
		}
	}
	return b.document(ref)
}

func (b blobs) Has(_ context.Context, blob v1.Descriptor) (bool, error) {
	_, size, err := b.path(blob.Digest)
	if errors.Is(err, image.ErrNotFound) {
		return false, nil
	}
	if err == nil && size != blob.Size {
		err = fmt.Errorf("blob %s has %d bytes instead of %d", blob.Digest, size, blob.Size)
	}
	return err == nil, err
}

func (b blobs) Blob(_ context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	name, _, err := b.path(blob.Digest)
	if err != nil {
		return nil, err
	}
	r, _, err := b.files.open(name)
	return r, err
}
