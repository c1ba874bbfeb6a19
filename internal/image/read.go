package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// maxManifests bounds what one index can expand to.
const maxManifests = 1000

// ErrNotFound is what a Source's errors match when it lacks something.
var ErrNotFound = errors.New("not found")

// Source is a repository or an archive.
type Source interface {
	// Manifest returns the bytes under a tag or a digest.
	Manifest(ctx context.Context, ref string) ([]byte, error)
	// Has reports whether Blob would find the blob. A source that is expected to
	// be whole may say yes without looking.
	Has(ctx context.Context, blob v1.Descriptor) (bool, error)
	Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error)
}

// Read reads the manifest under a tag or a digest, and those below it. Children
// that the source lacks any part of are listed as Absent. If that leaves no
// image, the error matches ErrNotFound.
func Read(ctx context.Context, source Source, ref string) (*Manifest, error) {
	r := reader{source: source}
	return r.read(ctx, ref)
}

// Peek reads one manifest and nothing below it. The result has no blobs, and
// lists all children as Absent.
func Peek(ctx context.Context, source Source, ref string) (*Manifest, error) {
	m, doc, err := fetch(ctx, source, ref)
	if err == nil {
		m.Absent = doc.Manifests
	}
	return m, err
}

func fetch(ctx context.Context, source Source, ref string) (*Manifest, document, error) {
	var doc document
	raw, err := source.Manifest(ctx, ref)
	if err != nil {
		return nil, doc, err
	}
	if err := json.Unmarshal(raw, &doc); err != nil {
		return nil, doc, fmt.Errorf("manifest %s is corrupt: %w", ref, err)
	}
	if doc.SchemaVersion != 2 {
		return nil, doc, fmt.Errorf("manifest %s has schema version %d, which containerd 2 cannot run; build the image again with a current tool", ref, doc.SchemaVersion)
	}
	if doc.MediaType == "" {
		doc.MediaType = types.OCIImageIndex
		if doc.Config != nil {
			doc.MediaType = types.OCIManifestSchema1
		}
	}
	m := &Manifest{Descriptor: describe(doc.MediaType, raw), Raw: raw, Subject: doc.Subject}
	m.Annotations, m.ArtifactType = doc.Annotations, doc.ArtifactType
	if want, err := v1.NewHash(ref); err == nil && want != m.Digest {
		return nil, doc, fmt.Errorf("manifest %s is corrupt: its content has the digest %s", ref, m.Digest)
	}
	return m, doc, nil
}

type reader struct {
	source Source
	count  int
}

func (r *reader) read(ctx context.Context, ref string) (*Manifest, error) {
	if r.count++; r.count > maxManifests {
		return nil, fmt.Errorf("the index holds more than the limit of %d manifests", maxManifests)
	}
	m, doc, err := fetch(ctx, r.source, ref)
	if err != nil {
		return nil, err
	}
	if doc.Config != nil {
		return m, r.addBlobs(ctx, m, doc)
	}
	for _, d := range doc.Manifests {
		switch child, err := r.read(ctx, d.Digest.String()); {
		case errors.Is(err, ErrNotFound):
			m.Absent = append(m.Absent, d)
		case err != nil:
			return nil, err
		default:
			child.Platform, child.Annotations = d.Platform, d.Annotations
			m.Children = append(m.Children, child)
		}
	}
	for range m.Images() {
		return m, nil
	}
	if len(m.Absent) == 0 {
		return m, nil
	}
	return nil, fmt.Errorf("a whole platform of index %s was %w", m.Digest, ErrNotFound)
}

func (r *reader) addBlobs(ctx context.Context, m *Manifest, doc document) error {
	var blobs []Blob
	for _, d := range append([]v1.Descriptor{*doc.Config}, doc.Layers...) {
		if !isForeign(d) {
			if ok, err := r.source.Has(ctx, d); err != nil {
				return err
			} else if !ok {
				return fmt.Errorf("blob %s of manifest %s was %w", d.Digest, m.Digest, ErrNotFound)
			}
		}
		blobs = append(blobs, Blob{d, func(ctx context.Context) (io.ReadCloser, error) { return r.source.Blob(ctx, d) }})
	}
	m.Config, m.Layers = &blobs[0], blobs[1:]
	return nil
}

// isForeign reports whether a layer is fetched from its URLs, not from a registry.
func isForeign(d v1.Descriptor) bool {
	return len(d.URLs) > 0 && !d.MediaType.IsDistributable()
}
