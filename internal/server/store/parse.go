package store

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image"
)

// Limits on manifests.
const (
	MaxManifestSize = 4 << 20
	MaxIndexDepth   = 8
)

// Manifest is the little of an [image.Manifest] that a read needs, in the form
// that it is sent in. Callers must not change it.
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
	// references are those of [api.ReferencesAnnotation].
	references []digest.Digest

	file      digest.Digest // as in Blob
	retention retention
	touched   atomic.Int64 // when the last use was written to disk, in Unix nanoseconds
}

// ParseManifest reads body and gives it a digest by algo. Its errors match [image.ErrInvalidManifest].
func ParseManifest(body []byte, algo digest.Algorithm) (*Manifest, error) {
	parsed, err := image.Parse(body, algo)
	if err != nil {
		return nil, err
	}
	m := &Manifest{
		Digest:    DigestOf(parsed.Descriptor),
		MediaType: string(parsed.MediaType),
		Body:      body,
		Length:    strconv.Itoa(len(body)),
		Children:  digestsOf(parsed.Manifests),
		Blobs:     digestsOf(blobsOf(parsed)),
	}
	named := slices.Concat(m.Children, m.Blobs)
	if parsed.Subject != nil {
		m.Subject = DigestOf(*parsed.Subject)
		named = append(named, m.Subject)
	}
	// These become paths.
	for _, d := range named {
		if _, err := ParseDigest(string(d)); err != nil {
			return nil, fmt.Errorf("%w: %w", image.ErrInvalidManifest, err)
		}
	}
	for _, name := range api.References(parsed.Annotations) {
		if _, d, ok := strings.Cut(name, "@"); ok {
			m.references = append(m.references, digest.Digest(d))
		}
	}
	return m, nil
}

// DigestOf returns a descriptor's digest as the store takes it.
func DigestOf(d v1.Descriptor) digest.Digest {
	return digest.NewDigestFromEncoded(digest.Algorithm(d.Digest.Algorithm), d.Digest.Hex)
}

func digestsOf(descriptors []v1.Descriptor) []digest.Digest {
	digests := make([]digest.Digest, len(descriptors))
	for i, descriptor := range descriptors {
		digests[i] = DigestOf(descriptor)
	}
	return digests
}

func blobsOf(m *image.Manifest) []v1.Descriptor {
	blobs := make([]v1.Descriptor, 0, 1+len(m.Layers))
	if m.Config != nil {
		blobs = append(blobs, m.Config.Descriptor)
	}
	for _, layer := range m.Layers {
		blobs = append(blobs, layer.Descriptor)
	}
	return blobs
}

// Parsed returns all that the manifest says, by parsing it again.
func (m *Manifest) Parsed() *image.Manifest {
	parsed, _ := image.Parse(m.Body, m.Digest.Algorithm()) // ParseManifest has accepted it
	return parsed
}

// RequiredBlobs returns the blobs that a registry holds for m, which are all but the foreign layers.
func (m *Manifest) RequiredBlobs() []digest.Digest {
	isForeign := func(d v1.Descriptor) bool { return len(d.URLs) > 0 }
	return digestsOf(slices.DeleteFunc(blobsOf(m.Parsed()), isForeign))
}

// asReferrer describes m as the referrers API lists it.
func (m *Manifest) asReferrer() ocispec.Descriptor {
	parsed := m.Parsed()
	descriptor := ocispec.Descriptor{
		MediaType:    m.MediaType,
		Digest:       m.Digest,
		Size:         parsed.Size,
		ArtifactType: parsed.ArtifactType,
		Annotations:  parsed.Annotations,
	}
	if parsed.Config != nil {
		descriptor.ArtifactType = cmp.Or(parsed.ArtifactType, string(parsed.Config.MediaType))
	}
	return descriptor
}

// footprint estimates the memory that m holds: its bytes, and about as much again parsed.
func (m *Manifest) footprint() int { return 2 * len(m.Body) }
