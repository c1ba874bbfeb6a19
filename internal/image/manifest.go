// Package image moves images between archives, builders and registries
// without changing a byte of them. Unlike a v1.ImageIndex, its Manifest may be an
// index of which only some platforms are at hand.
package image

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// maxDocument is the size of the largest config or manifest that is read.
const maxDocument = 16 << 20

// Manifest is an image or an index, and all that it refers to.
type Manifest struct {
	v1.Descriptor
	Raw []byte
	// Subject is the manifest that this one is about, if it is a referrer.
	Subject *v1.Descriptor

	// Config and Layers are an image's.
	Config *Blob
	Layers []Blob

	// Children and Absent together are an index's manifests.
	Children []*Manifest
	Absent   []v1.Descriptor
}

// Blob is a layer or a config, which is not read until it is needed.
type Blob struct {
	v1.Descriptor
	Open func(context.Context) (io.ReadCloser, error)
}

// BlobOf returns a blob that holds data.
func BlobOf(mediaType types.MediaType, data []byte) Blob {
	return Blob{
		Descriptor: describe(mediaType, data),
		Open: func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(data)), nil
		},
	}
}

// Bytes reads a small blob, and checks its digest.
func (b Blob) Bytes(ctx context.Context) ([]byte, error) {
	if b.Size > maxDocument {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", b.Digest, maxDocument>>20)
	}
	r, err := b.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, maxDocument))
	if err == nil && describe("", data).Digest != b.Digest {
		err = fmt.Errorf("%s is corrupt: its content has another digest", b.Digest)
	}
	return data, err
}

// New returns the OCI manifest of config and layers.
func New(config Blob, layers []Blob) (*Manifest, error) {
	m := &Manifest{Config: &config, Layers: layers}
	return m, m.encode()
}

// Annotate returns an OCI manifest or index of the same content, with
// annotations added.
func (m *Manifest) Annotate(annotations map[string]string) (*Manifest, error) {
	annotated := *m
	annotated.Annotations = map[string]string{}
	maps.Copy(annotated.Annotations, m.Annotations)
	maps.Copy(annotated.Annotations, annotations)
	return &annotated, annotated.encode()
}

// About returns a referrer of subject that holds nothing but annotations.
func About(subject *Manifest, artifactType string, annotations map[string]string) (*Manifest, error) {
	empty := BlobOf("application/vnd.oci.empty.v1+json", []byte("{}"))
	m := &Manifest{
		Descriptor: v1.Descriptor{ArtifactType: artifactType, Annotations: annotations},
		Subject:    &v1.Descriptor{MediaType: subject.MediaType, Digest: subject.Digest, Size: subject.Size},
		Config:     &empty,
		Layers:     []Blob{empty},
	}
	return m, m.encode()
}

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

// encode sets Raw and the descriptor from the other fields.
func (m *Manifest) encode() error {
	doc := document{SchemaVersion: 2, MediaType: types.OCIImageIndex, ArtifactType: m.ArtifactType, Subject: m.Subject, Annotations: m.Annotations}
	for _, child := range m.Children {
		doc.Manifests = append(doc.Manifests, child.Descriptor)
	}
	if m.Config != nil {
		doc.MediaType, doc.Config, doc.Layers = types.OCIManifestSchema1, new(asOCI(m.Config.Descriptor)), []v1.Descriptor{}
		for _, layer := range m.Layers {
			doc.Layers = append(doc.Layers, asOCI(layer.Descriptor))
		}
	}
	raw, err := json.Marshal(doc)
	described := describe(doc.MediaType, raw)
	m.Raw, m.MediaType, m.Digest, m.Size, m.Absent = raw, doc.MediaType, described.Digest, described.Size, nil
	return err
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

func describe(mediaType types.MediaType, data []byte) v1.Descriptor {
	digest, size, _ := v1.SHA256(bytes.NewReader(data)) // Memory cannot fail to be read.
	return v1.Descriptor{MediaType: mediaType, Digest: digest, Size: size}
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

// Index returns an OCI index of images, each of which has its Platform set.
func Index(images ...*Manifest) (*Manifest, error) {
	m := &Manifest{Children: images}
	return m, m.encode()
}
