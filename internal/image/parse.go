package image

import (
	_ "crypto/sha256" // go-digest knows only the algorithms that are linked.
	_ "crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
)

// MaxDocument is the size of the largest config or manifest that is read.
const MaxDocument = 16 << 20

// What Parse finds wrong, for errors.Is.
var (
	// ErrInvalidManifest is matched by all of its errors.
	ErrInvalidManifest = errors.New("invalid manifest")
	// ErrSchema1 is a manifest in Docker's first format.
	ErrSchema1 = errors.New("the format Docker schema 1 is obsolete and containerd no longer pulls it; " +
		"push the image again with a current tool")
)

// document holds the fields of a manifest and those of an index.
type document struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     types.MediaType   `json:"mediaType,omitempty"`
	ArtifactType  string            `json:"artifactType,omitempty"`
	Config        *v1.Descriptor    `json:"config,omitempty"`
	Layers        []v1.Descriptor   `json:"layers,omitzero"`
	Manifests     []v1.Descriptor   `json:"manifests,omitzero"`
	Subject       *v1.Descriptor    `json:"subject,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

// received is a document as other tools write it. Those that have one struct for
// both kinds give an index a config whose digest is "", which v1.Hash refuses.
type received struct {
	document
	Config struct {
		v1.Descriptor
		Digest string `json:"digest"`
	} `json:"config"`
}

// Parse reads a manifest or an index, and gives it a digest by algorithm. It
// keeps raw. Every digest that the result names is valid. Its blobs cannot be
// opened and it has no Children: see [Read].
func Parse(raw []byte, algorithm digest.Algorithm) (*Manifest, error) {
	m, err := parse(raw)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidManifest, err)
	}
	m.Digest = hashOf(algorithm, raw)
	return m, nil
}

// ParseAs is like Parse for what a repository holds under a reference. If that is
// a digest, raw must have it.
func ParseAs(raw []byte, reference string) (*Manifest, error) {
	algorithm := digest.Canonical
	if IsDigest(reference) {
		algorithm = digest.Digest(reference).Algorithm()
	}
	m, err := Parse(raw, algorithm)
	if errors.Is(err, ErrSchema1) {
		return nil, fmt.Errorf("manifest %s: %w", reference, ErrSchema1)
	}
	if err != nil {
		return nil, fmt.Errorf("manifest %s is corrupt: %w", reference, err)
	}
	if IsDigest(reference) && m.Digest.String() != reference {
		return nil, fmt.Errorf("manifest %s is corrupt: its content has the digest %s", reference, m.Digest)
	}
	return m, nil
}

func parse(raw []byte) (*Manifest, error) {
	var doc received
	if err := json.Unmarshal(raw, &doc); err != nil {
		return nil, err
	}
	if err := doc.validate(); err != nil {
		return nil, err
	}
	m := &Manifest{Raw: raw, Subject: doc.Subject, Manifests: doc.Manifests}
	m.MediaType = doc.mediaType()
	m.Size = int64(len(raw))
	m.ArtifactType = doc.ArtifactType
	m.Annotations = doc.Annotations
	if doc.Config.Digest != "" {
		hash, err := v1.NewHash(doc.Config.Digest)
		if err != nil {
			return nil, err
		}
		m.Config = &Blob{Descriptor: doc.Config.Descriptor}
		m.Config.Digest = hash
	}
	m.Layers = slices.Grow(m.Layers, len(doc.Layers))
	for _, layer := range doc.Layers {
		m.Layers = append(m.Layers, Blob{Descriptor: layer})
	}
	return m, nil
}

func (doc *document) validate() error {
	if doc.SchemaVersion == 1 {
		return ErrSchema1
	}
	if doc.SchemaVersion != 2 {
		return fmt.Errorf("schemaVersion is %d, not 2", doc.SchemaVersion)
	}
	lacksDigest := func(d v1.Descriptor) bool { return d.Digest.Hex == "" }
	if slices.ContainsFunc(doc.Layers, lacksDigest) || slices.ContainsFunc(doc.Manifests, lacksDigest) {
		return errors.New("it lists a layer or a manifest with no digest")
	}
	if doc.Subject != nil && lacksDigest(*doc.Subject) {
		return errors.New("its subject has no digest")
	}
	return nil
}

// mediaType infers the field where it is left out, as OCI allows.
func (doc *document) mediaType() types.MediaType {
	switch {
	case doc.MediaType != "":
		return doc.MediaType
	case doc.Manifests != nil:
		return types.OCIImageIndex
	}
	return types.OCIManifestSchema1
}

func hashOf(algorithm digest.Algorithm, data []byte) v1.Hash {
	return v1.Hash{Algorithm: algorithm.String(), Hex: algorithm.FromBytes(data).Encoded()}
}
