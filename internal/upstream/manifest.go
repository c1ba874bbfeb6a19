package upstream

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image"
)

// maxManifest is also containerd's limit.
const maxManifest = 4 << 20

// acceptManifests is sent whatever kreg's own client accepts: given less,
// registries answer 404, convert the manifest or pick a platform.
const acceptManifests = string(types.OCIImageIndex + ", " + types.DockerManifestList + ", " +
	types.OCIManifestSchema1 + ", " + types.DockerManifestSchema2 + ", */*")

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
	req, err := r.manifestRequest(http.MethodHead, ref)
	if err != nil {
		return Descriptor{}, err
	}
	doc, err := r.endpoint.fetch(ctx, req, maxManifest)
	if err != nil && !hasStatus(err, http.StatusMethodNotAllowed, http.StatusNotImplemented) {
		return r.explainHead(ctx, ref, err)
	}
	if claimed, ok := doc.descriptor(ref); ok {
		return claimed, nil
	}
	m, err := r.Manifest(ctx, ref)
	return m.Descriptor, err
}

// explainHead repeats a refused HEAD as one GET, whose answer has a body to give
// the reason in. A 404 is too common for that, and speaks for itself.
func (r *Repository) explainHead(ctx context.Context, ref string, headErr error) (Descriptor, error) {
	status, answered := errors.AsType[*StatusError](headErr)
	if !answered || status.Method != http.MethodHead || errors.Is(status, ErrNotFound) {
		return Descriptor{}, headErr
	}
	req, err := r.manifestRequest(http.MethodGet, ref)
	if err != nil {
		return Descriptor{}, err
	}
	req.once = true
	m, err := r.fetchManifest(ctx, req, ref)
	if err == nil {
		return m.Descriptor, nil
	}
	if hasStatus(err, status.Status) && !errors.Is(err, errSkipped) {
		return Descriptor{}, err
	}
	return Descriptor{}, headErr
}

// Manifest fetches a tag or a digest. The result's digest is computed from the
// body, and is the one asked for, if any.
func (r *Repository) Manifest(ctx context.Context, ref string) (Manifest, error) {
	req, err := r.manifestRequest(http.MethodGet, ref)
	if err != nil {
		return Manifest{}, err
	}
	return r.fetchManifest(ctx, req, ref)
}

func (r *Repository) manifestRequest(method, ref string) (request, error) {
	req, err := r.request(method, "manifests", ref)
	if err != nil {
		return request{}, err
	}
	req.header.Set("Accept", acceptManifests)
	return req, nil
}

func (r *Repository) fetchManifest(ctx context.Context, req request, ref string) (Manifest, error) {
	doc, err := r.endpoint.fetch(ctx, req, maxManifest)
	if err != nil {
		return Manifest{}, err
	}
	m, err := readManifest(doc, ref)
	if err != nil {
		return Manifest{}, fmt.Errorf("manifest %s of %s: %w", ref, r, err)
	}
	return m, nil
}

func readManifest(doc document, ref string) (Manifest, error) {
	parsed, parseErr := image.Parse(doc.body, digest.Canonical)
	// Before the digest, since that of a signed manifest is not of its bytes.
	if errors.Is(parseErr, image.ErrSchema1) {
		return Manifest{}, ErrSchema1
	}
	sum, err := verifiedDigest(doc.body, ref)
	if err != nil {
		return Manifest{}, err
	}
	mediaType := doc.mediaType()
	if parseErr != nil {
		return Manifest{}, fmt.Errorf("the answer, %d bytes of %q, is not a manifest (%w); "+
			"a proxy or a login page may be in the way", len(doc.body), mediaType, parseErr)
	}
	// Static file servers and CDNs send some general type.
	if !isManifestType(mediaType) {
		mediaType = string(parsed.MediaType)
	}
	descriptor := Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(doc.body))}
	return Manifest{Descriptor: descriptor, Body: doc.body}, nil
}

// verifiedDigest returns the digest of body, which must be ref unless that is a tag.
func verifiedDigest(body []byte, ref string) (digest.Digest, error) {
	if !image.IsDigest(ref) {
		return digest.FromBytes(body), nil
	}
	want := digest.Digest(ref)
	if got := want.Algorithm().FromBytes(body); got != want {
		return "", fmt.Errorf("%w: got %s", ErrDigest, got)
	}
	return want, nil
}

// descriptor returns what the headers say of ref's manifest, and whether that is
// enough to go by.
func (d document) descriptor(ref string) (Descriptor, bool) {
	claimed := d.header.Get("Docker-Content-Digest")
	if !isManifestType(d.mediaType()) || d.size <= 0 || !image.IsDigest(claimed) {
		return Descriptor{}, false
	}
	if image.IsDigest(ref) && ref != claimed {
		return Descriptor{}, false
	}
	return Descriptor{MediaType: d.mediaType(), Digest: digest.Digest(claimed), Size: d.size}, true
}

func (d document) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(d.header.Get("Content-Type"))
	return mediaType
}

func isManifestType(mediaType string) bool {
	return types.MediaType(mediaType).IsImage() || types.MediaType(mediaType).IsIndex()
}
