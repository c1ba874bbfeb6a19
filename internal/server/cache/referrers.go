package cache

import (
	"context"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// referrersTimeout is how long the upstream is waited for when the subject or a referrer is stored.
const referrersTimeout = 5 * time.Second

// Referrers lists the stored referrers of a manifest, with the upstream's as it last gave them.
func (c *Cache) Referrers(ctx context.Context, q Query, d digest.Digest) ([]ocispec.Descriptor, error) {
	subject := q.ref(d)
	mirrors := q.Mirrors.Of(q.Repo)
	stored, err := c.store.Referrers(subject, mirrors)
	if err != nil {
		return nil, err
	}
	n, err := q.network()
	if err != nil || artifact.IsReserved(q.Repo) {
		return stored, nil
	}

	hasSome := len(stored) > 0 || c.hasManifest(q.Repo, d)
	if hasSome && n.isDown(hostOf(q.Repo)) {
		return stored, nil
	}
	ctx, cancel := n.WhileOnline(ctx)
	defer cancel()
	if hasSome {
		timer := time.AfterFunc(referrersTimeout, cancel)
		defer timer.Stop()
	}
	theirs, err := upstreamReferrers(ctx, n, subject)
	if isOutage(err) && !hasSome {
		return nil, UpstreamError{err}
	}
	if err != nil {
		return stored, nil
	}
	if err := c.store.SetUpstreamReferrers(subject, q.Mirrors.Own(q.Repo), theirs); err != nil {
		return stored, nil // as on a full disk
	}
	return c.store.Referrers(subject, mirrors)
}

func upstreamReferrers(ctx context.Context, n *Network, subject store.Ref) ([]ocispec.Descriptor, error) {
	listed, err := n.origin(subject.Repo).Referrers(ctx, subject.Digest)
	if err != nil {
		return nil, err
	}
	descriptors := make([]ocispec.Descriptor, len(listed))
	for i, d := range listed {
		descriptors[i] = ocispec.Descriptor{
			MediaType:    string(d.MediaType),
			Digest:       store.DigestOf(d),
			Size:         d.Size,
			ArtifactType: d.ArtifactType,
			Annotations:  d.Annotations,
		}
	}
	return descriptors, nil
}
