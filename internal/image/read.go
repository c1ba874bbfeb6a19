package image

import (
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// maxManifests bounds what one index can expand to.
const maxManifests = 1000

// Read reads the manifest under a tag or a digest, and those below it. Children
// that the source lacks any part of are listed as Absent. If that leaves no
// image, the error matches ErrNotFound.
func Read(ctx context.Context, source Source, reference string) (*Manifest, error) {
	r := reader{source: source, allowPartial: true}
	return r.read(ctx, reference)
}

// ReadPlatforms is like Read, but asks the source only about these platforms, and
// fails unless each of their images is whole. Attestations may be Absent. If an
// index has none of the platforms, the error matches ErrNoPlatform.
func ReadPlatforms(ctx context.Context, source Source, reference string, platforms Platforms) (*Manifest, error) {
	r := reader{source: source, platforms: platforms}
	return r.read(ctx, reference)
}

type reader struct {
	source       Source
	platforms    Platforms
	allowPartial bool
	count        int
}

func (r *reader) read(ctx context.Context, reference string) (*Manifest, error) {
	r.count++
	if r.count > maxManifests {
		return nil, fmt.Errorf("the index holds more than the limit of %d manifests", maxManifests)
	}
	m, err := r.source.Manifest(ctx, reference)
	if err != nil {
		return nil, err
	}
	if r.count == 1 {
		if err := r.platforms.checkIndex(m); err != nil {
			return nil, err
		}
	}
	if err := r.addBlobs(ctx, m); err != nil {
		return nil, err
	}
	if err := r.addChildren(ctx, m); err != nil {
		return nil, err
	}
	return m, nil
}

func (r *reader) addBlobs(ctx context.Context, m *Manifest) error {
	for _, blob := range m.ownBlobs() {
		descriptor := blob.Descriptor
		blob.Open = func(ctx context.Context) (io.ReadCloser, error) { return r.source.Blob(ctx, descriptor) }
		if blob.isForeign() {
			continue
		}
		found, err := r.source.Has(ctx, descriptor)
		if err != nil {
			return err
		}
		if !found {
			return fmt.Errorf("blob %s of manifest %s was %w", blob.Digest, m.Digest, ErrNotFound)
		}
	}
	return nil
}

func (r *reader) addChildren(ctx context.Context, index *Manifest) error {
	for _, entry := range index.Manifests {
		if !r.platforms.Include(entry.Platform) {
			index.Absent = append(index.Absent, entry)
			continue
		}
		child, err := r.read(ctx, entry.Digest.String())
		if errors.Is(err, ErrNotFound) && r.mayLack(entry) {
			index.Absent = append(index.Absent, entry)
			continue
		}
		if err != nil {
			return err
		}
		child.Platform = entry.Platform
		child.Annotations = entry.Annotations
		index.Children = append(index.Children, child)
	}
	if len(index.Absent) > 0 && !index.hasImage() {
		return fmt.Errorf("a whole platform of index %s was %w", index.Digest, ErrNotFound)
	}
	return nil
}

func (r *reader) mayLack(entry v1.Descriptor) bool {
	return r.allowPartial || isAttestation(entry.Platform)
}
