package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// Limits on manifests.
const (
	MaxManifestSize = 4 << 20
	MaxIndexDepth   = 8
)

// ErrInvalidManifest reports a manifest that cannot be stored.
var ErrInvalidManifest = errors.New("invalid manifest")

// Manifest is a manifest or an index, byte for byte as it was received. Callers must not change it.
type Manifest struct {
	Digest    digest.Digest
	MediaType string
	Body      []byte
	// Length is len(Body) in decimal.
	Length string

	// Children are the manifests that an index lists, stored or not.
	Children []digest.Digest
	// Blobs are the config and the layers, stored or not.
	Blobs   []digest.Digest
	Subject digest.Digest

	artifactType string
	annotations  map[string]string

	file     digest.Digest // as in Blob
	standing standing
	touched  atomic.Int64 // when the last use was written to disk, in Unix nanoseconds
}

// ParseManifest reads body and gives it a digest by algo.
func ParseManifest(body []byte, algo digest.Algorithm) (*Manifest, error) {
	var doc struct {
		v1.Manifest
		Manifests []v1.Descriptor `json:"manifests"`
	}
	if err := json.Unmarshal(body, &doc); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidManifest, err)
	}
	if doc.SchemaVersion == 1 {
		return nil, fmt.Errorf("%w: Docker schema 1 is obsolete and containerd no longer pulls it; push the image again with a current tool", ErrInvalidManifest)
	}
	if doc.SchemaVersion != 2 {
		return nil, fmt.Errorf("%w: schemaVersion is %d, not 2", ErrInvalidManifest, doc.SchemaVersion)
	}

	m := &Manifest{
		Digest:       algo.FromBytes(body),
		MediaType:    cmp.Or(doc.MediaType, v1.MediaTypeImageManifest),
		Body:         body,
		Length:       strconv.Itoa(len(body)),
		artifactType: cmp.Or(doc.ArtifactType, doc.Config.MediaType),
		annotations:  doc.Annotations,
	}
	if doc.MediaType == "" && doc.Manifests != nil {
		m.MediaType = v1.MediaTypeImageIndex
	}
	m.Children = digestsOf(doc.Manifests)
	if doc.Config.Digest != "" {
		m.Blobs = []digest.Digest{doc.Config.Digest}
	}
	m.Blobs = append(m.Blobs, digestsOf(doc.Layers)...)
	named := slices.Concat(m.Children, m.Blobs)
	if doc.Subject != nil {
		m.Subject = doc.Subject.Digest
		named = append(named, m.Subject)
	}
	for _, d := range named {
		if _, err := ParseDigest(string(d)); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalidManifest, err)
		}
	}
	return m, nil
}

func digestsOf(descriptors []v1.Descriptor) []digest.Digest {
	digests := make([]digest.Digest, len(descriptors))
	for i, descriptor := range descriptors {
		digests[i] = descriptor.Digest
	}
	return digests
}

// Descriptor describes m as the referrers API lists it.
func (m *Manifest) Descriptor() v1.Descriptor {
	return v1.Descriptor{
		MediaType:    m.MediaType,
		Digest:       m.Digest,
		Size:         int64(len(m.Body)),
		ArtifactType: m.artifactType,
		Annotations:  m.annotations,
	}
}

// footprint estimates the memory that m holds: its bytes, and about as much again parsed.
func (m *Manifest) footprint() int { return 2 * len(m.Body) }
