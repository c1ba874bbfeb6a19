package image

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Collection is a Repository of manifests that have been read or made, for a
// place that has no index by digest of its own. Their blobs stay where they are.
// The zero value is empty. It may be read concurrently, but not during Add.
type Collection struct {
	tags      map[string]*Manifest
	manifests map[string]*Manifest // by digest
	blobs     map[v1.Hash]Blob
}

var _ Repository = (*Collection)(nil)

// Add adds m and all below it. A tag may be any name.
func (c *Collection) Add(m *Manifest, tags ...string) {
	if c.manifests == nil {
		c.tags = map[string]*Manifest{}
		c.manifests = map[string]*Manifest{}
		c.blobs = map[v1.Hash]Blob{}
	}
	for _, tag := range tags {
		c.tags[tag] = m
	}
	for _, manifest := range m.All() {
		c.manifests[manifest.Digest.String()] = manifest
	}
	for _, blob := range m.Blobs() {
		c.blobs[blob.Digest] = blob
	}
}

// Resolve implements Repository.
func (c *Collection) Resolve(_ context.Context, reference string) (string, error) {
	if m, ok := c.tags[reference]; ok {
		return m.Digest.String(), nil
	}
	if _, ok := c.manifests[reference]; ok {
		return reference, nil
	}
	return "", fmt.Errorf("%s was %w", reference, ErrNotFound)
}

// Manifest implements Repository.
func (c *Collection) Manifest(ctx context.Context, reference string) (*Manifest, error) {
	digest, err := c.Resolve(ctx, reference)
	if err != nil {
		return nil, err
	}
	return ParseAs(c.manifests[digest].Raw, digest)
}

// Has implements Repository.
func (c *Collection) Has(_ context.Context, blob v1.Descriptor) (bool, error) {
	_, ok := c.blobs[blob.Digest]
	return ok, nil
}

// Blob implements Repository.
func (c *Collection) Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	held, ok := c.blobs[blob.Digest]
	if !ok {
		return nil, fmt.Errorf("blob %s was %w", blob.Digest, ErrNotFound)
	}
	return held.Open(ctx)
}

// Tags implements Repository.
func (c *Collection) Tags(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(c.tags)), nil
}

// Referrers implements Repository.
func (c *Collection) Referrers(_ context.Context, digest string) ([]v1.Descriptor, error) {
	var referrers []v1.Descriptor
	for _, m := range c.manifests {
		if m.Subject != nil && m.Subject.Digest.String() == digest {
			referrers = append(referrers, m.Descriptor)
		}
	}
	return referrers, nil
}
