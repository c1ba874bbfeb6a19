package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
)

// maxManifest is also containerd's limit.
const maxManifest = 4 << 20

// acceptManifests is sent whatever kreg's own client accepts: given less,
// registries answer 404, convert the manifest or pick a platform.
const acceptManifests = string(types.OCIImageIndex + ", " + types.DockerManifestList + ", " +
	types.OCIManifestSchema1 + ", " + types.DockerManifestSchema2)

// Descriptor identifies a manifest.
type Descriptor struct {
	MediaType string
	Digest    digest.Digest
	Size      int64
}

// Manifest is a manifest or an index, byte for byte as it was sent.
type Manifest struct {
	Descriptor
	Body []byte
}

// Head resolves a tag or a digest without spending pull quota, unless the
// registry's answer to HEAD is too poor to use. The digest is the registry's
// claim; Manifest checks it.
func (r *Repository) Head(ctx context.Context, ref string) (Descriptor, error) {
	doc, err := r.fetchManifest(ctx, http.MethodHead, ref)
	status, _ := errors.AsType[*StatusError](err)
	noHead := status != nil && (status.Status == http.StatusMethodNotAllowed || status.Status == http.StatusNotImplemented)
	if err != nil && !noHead {
		return Descriptor{}, err
	}
	d := Descriptor{MediaType: doc.mediaType(), Digest: digest.Digest(doc.header.Get("Docker-Content-Digest")), Size: doc.size}
	asked := digest.Digest(ref)
	if isManifestType(d.MediaType) && d.Size > 0 && d.Digest.Validate() == nil && (asked.Validate() != nil || asked == d.Digest) {
		return d, nil
	}
	m, err := r.Manifest(ctx, ref)
	return m.Descriptor, err
}

// Manifest fetches a tag or a digest. The result's digest is computed from the
// body, and is the one asked for, if any.
func (r *Repository) Manifest(ctx context.Context, ref string) (Manifest, error) {
	doc, err := r.fetchManifest(ctx, http.MethodGet, ref)
	if err != nil {
		return Manifest{}, err
	}
	m, err := readManifest(doc, ref)
	if err != nil {
		return Manifest{}, fmt.Errorf("manifest %s of %s: %w", ref, r, err)
	}
	return m, nil
}

func (r *Repository) fetchManifest(ctx context.Context, method, ref string) (document, error) {
	req, err := r.request(method, "manifests", ref)
	if err != nil {
		return document{}, err
	}
	req.header.Set("Accept", acceptManifests)
	return r.endpoint.fetch(ctx, req, maxManifest)
}

func readManifest(doc document, ref string) (Manifest, error) {
	var fields struct {
		SchemaVersion int
		MediaType     string
		Manifests     json.RawMessage
	}
	malformed := json.Unmarshal(doc.body, &fields)
	// Before the digest, since that of a signed manifest is not of its bytes.
	if fields.SchemaVersion == 1 {
		return Manifest{}, ErrSchema1
	}
	sum := digest.FromBytes(doc.body)
	if asked := digest.Digest(ref); asked.Validate() == nil {
		if sum = asked.Algorithm().FromBytes(doc.body); sum != asked {
			return Manifest{}, fmt.Errorf("%w: got %s", ErrDigest, sum)
		}
	}
	mediaType := doc.mediaType()
	switch {
	case malformed != nil || fields.SchemaVersion != 2:
		return Manifest{}, fmt.Errorf("the answer, %d bytes of %q, is not a manifest; a proxy or a login page may be in the way", len(doc.body), mediaType)
	case isManifestType(mediaType):
	// Static file servers and CDNs send some general type.
	case fields.MediaType != "":
		mediaType = fields.MediaType
	case fields.Manifests != nil:
		mediaType = string(types.OCIImageIndex)
	default:
		mediaType = string(types.OCIManifestSchema1)
	}
	return Manifest{Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(doc.body))}, doc.body}, nil
}

func (d document) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(d.header.Get("Content-Type"))
	return mediaType
}

func isManifestType(mediaType string) bool {
	return types.MediaType(mediaType).IsImage() || types.MediaType(mediaType).IsIndex()
}
