package image

import (
	"context"
	"errors"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// ReadReferrers reads what a repository holds about m: the referrers of m and of
// its children, each followed by its own. Their order depends only on their
// digests. One that is not whole is left out.
func ReadReferrers(ctx context.Context, from Repository, m *Manifest) ([]*Manifest, error) {
	return readReferrers(ctx, from, m, map[v1.Hash]bool{})
}

func readReferrers(ctx context.Context, from Repository, m *Manifest, seen map[v1.Hash]bool) ([]*Manifest, error) {
	var found []*Manifest
	for _, subject := range m.All() {
		if seen[subject.Digest] {
			continue
		}
		seen[subject.Digest] = true
		listed, err := from.Referrers(ctx, subject.Digest.String())
		if err != nil {
			return nil, err
		}
		slices.SortFunc(listed, func(a, b v1.Descriptor) int { return strings.Compare(a.Digest.Hex, b.Digest.Hex) })
		for _, entry := range listed {
			referrer, err := Read(ctx, from, entry.Digest.String())
			if errors.Is(err, ErrNotFound) {
				continue
			}
			if err != nil {
				return nil, err
			}
			itsOwn, err := readReferrers(ctx, from, referrer, seen)
			if err != nil {
				return nil, err
			}
			found = append(found, referrer)
			found = append(found, itsOwn...)
		}
	}
	return found, nil
}

// SignatureTags returns the tags under which cosign, which does not use
// referrers by default, keeps what is about m and its children.
func (m *Manifest) SignatureTags() []string {
	subjects := []v1.Descriptor{m.Descriptor}
	for _, index := range m.All() {
		subjects = append(subjects, index.Manifests...)
	}
	var tags []string
	for _, subject := range subjects {
		for _, suffix := range []string{".sig", ".att", ".sbom"} {
			tag := subject.Digest.Algorithm + "-" + subject.Digest.Hex + suffix
			if len(tag) <= maxTagLength {
				tags = append(tags, tag)
			}
		}
	}
	return tags
}

// maxTagLength is the distribution specification's, which a sha512 digest exceeds.
const maxTagLength = 128
