package image

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
)

// Manifest is an image or an index, byte for byte as it was received.
type Manifest struct {
	v1.Descriptor
	Raw []byte
	// Subject is the manifest that this one is about, if it is a referrer.
	Subject *v1.Descriptor

	// Config and Layers are an image's.
	Config *Blob
	Layers []Blob

	// Manifests are an index's entries. Read divides them into the Children that
	// it read and those that are Absent.
	Manifests []v1.Descriptor
	Children  []*Manifest
	Absent    []v1.Descriptor
}

// New returns the OCI manifest of config and layers.
func New(config Blob, layers []Blob) (*Manifest, error) {
	return encode(Manifest{Config: &config, Layers: layers})
}

// Index returns an OCI index of images, each of which has its Platform set.
func Index(images ...*Manifest) (*Manifest, error) {
	return encode(Manifest{Children: images})
}

// About returns a referrer of subject that holds nothing but annotations.
func About(subject *Manifest, artifactType string, annotations map[string]string) (*Manifest, error) {
	empty := BlobOf("application/vnd.oci.empty.v1+json", []byte("{}"))
	return encode(Manifest{
		Descriptor: v1.Descriptor{ArtifactType: artifactType, Annotations: annotations},
		Subject:    &v1.Descriptor{MediaType: subject.MediaType, Digest: subject.Digest, Size: subject.Size},
		Config:     &empty,
		Layers:     []Blob{empty},
	})
}

// Annotate returns an OCI manifest or index of the same content, with
// annotations added.
func (m *Manifest) Annotate(annotations map[string]string) (*Manifest, error) {
	annotated := *m
	annotated.Annotations = map[string]string{}
	maps.Copy(annotated.Annotations, m.Annotations)
	maps.Copy(annotated.Annotations, annotations)
	return encode(annotated)
}

// ConfigFile reads an image's configuration.
func (m *Manifest) ConfigFile(ctx context.Context) (*v1.ConfigFile, error) {
	if m.Config == nil {
		return nil, errors.New("an index has no configuration")
	}
	data, err := m.Config.Bytes(ctx)
	if err != nil {
		return nil, err
	}
	return v1.ParseConfigFile(bytes.NewReader(data))
}

// AsBlob returns the manifest's own bytes under its own digest.
func (m *Manifest) AsBlob() Blob {
	return Blob{
		Descriptor: v1.Descriptor{MediaType: m.MediaType, Digest: m.Digest, Size: m.Size},
		Open:       openBytes(m.Raw),
	}
}

// encode returns m with Raw and the descriptor made from its other fields.
func encode(m Manifest) (*Manifest, error) {
	doc := document{
		SchemaVersion: 2,
		MediaType:     types.OCIImageIndex,
		ArtifactType:  m.ArtifactType,
		Subject:       m.Subject,
		Annotations:   m.Annotations,
	}
	for _, child := range m.Children {
		doc.Manifests = append(doc.Manifests, child.Descriptor)
	}
	if m.Config != nil {
		doc.MediaType = types.OCIManifestSchema1
		doc.Config = new(asOCI(m.Config.Descriptor))
		doc.Layers = []v1.Descriptor{}
		for _, layer := range m.Layers {
			doc.Layers = append(doc.Layers, asOCI(layer.Descriptor))
		}
	}
	raw, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	m.Raw = raw
	m.MediaType = doc.MediaType
	m.Digest = hashOf(digest.Canonical, raw)
	m.Size = int64(len(raw))
	m.Manifests = doc.Manifests
	m.Absent = nil
	return &m, nil
}

// asOCI renames Docker's media types, which podman and others refuse in an OCI
// manifest. The bytes are the same under both names.
func asOCI(d v1.Descriptor) v1.Descriptor {
	switch d.MediaType {
	case types.DockerConfigJSON:
		d.MediaType = types.OCIConfigJSON
	case types.DockerLayer:
		d.MediaType = types.OCILayer
	case types.DockerUncompressedLayer:
		d.MediaType = types.OCIUncompressedLayer
	}
	return d
}

// BundleLabel is the label by which OLM knows the image of an operator's bundle.
const BundleLabel = "operators.operatorframework.io.bundle.mediatype.v1"
