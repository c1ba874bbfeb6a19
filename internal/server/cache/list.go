package cache

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// listPatience is how long a list waits for the upstream when part of it is stored.
const listPatience = 5 * time.Second

// Tags lists, sorted, the stored and pinned tags of a repository, and the
// upstream's if it answers.
func (c *Cache) Tags(ctx context.Context, q Query) ([]string, error) {
	stored, err := c.store.Tags(ctx, q.Repo)
	if !imageref.IsUpstream(q.Repo) || err != nil && !errors.Is(err, store.ErrNotFound) {
		return stored, err
	}
	tags := slices.DeleteFunc(slices.Clone(stored), func(name string) bool {
		tag, _ := c.store.Tag(q.Repo, name)
		return tag.Pushed == "" && tag.Cached(q.Mirrors.Of(q.Repo)...) == ""
	})
	for _, pin := range q.Pins.Names() {
		if pin.Repo == q.Repo && pin.Tag != "" {
			tags = append(tags, pin.Tag)
		}
	}
	err = c.askForList(ctx, q, len(tags) > 0, func(ctx context.Context, from *upstream.Repository) error {
		theirs, err := from.Tags(ctx)
		tags = append(tags, theirs...)
		return err
	})
	if err != nil && len(tags) == 0 {
		return nil, err
	}
	slices.Sort(tags)
	return slices.Compact(tags), nil
}

// Referrers lists the stored referrers of a manifest, with the upstream's as it last gave them.
func (c *Cache) Referrers(ctx context.Context, q Query, d digest.Digest) ([]v1.Descriptor, error) {
	subject := store.Ref{Repo: q.Repo, Digest: d}
	stored, err := c.store.Referrers(subject, q.Mirrors.Of(q.Repo))
	if err != nil {
		return nil, err
	}
	_, err = c.store.Manifest(subject)
	haveSome := err == nil || len(stored) > 0
	err = c.askForList(ctx, q, haveSome, func(ctx context.Context, from *upstream.Repository) error {
		theirs, err := from.Referrers(ctx, d)
		if err != nil {
			return err
		}
		descriptors := make([]v1.Descriptor, len(theirs))
		for i, d := range theirs {
			descriptors[i] = v1.Descriptor{
				MediaType: string(d.MediaType), Digest: digest.Digest(d.Digest.String()), Size: d.Size,
				ArtifactType: d.ArtifactType, Annotations: d.Annotations,
			}
		}
		return c.store.SetUpstreamReferrers(subject, q.Mirrors.Own(q.Repo), descriptors)
	})
	if _, remote := errors.AsType[UpstreamError](err); remote && !haveSome && isOutage(err) {
		return nil, err
	}
	if err != nil {
		return stored, nil
	}
	return c.store.Referrers(subject, q.Mirrors.Of(q.Repo))
}

// askForList leaves out the parent, whose lists hold only what was published to it.
func (c *Cache) askForList(ctx context.Context, q Query, haveSome bool, list func(context.Context, *upstream.Repository) error) error {
	n, err := q.network()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	if haveSome {
		if host, _, _ := imageref.SplitRepository(q.Repo); n.isDown(host) {
			return UpstreamError{errors.New(host + " failed a moment ago")}
		}
		defer time.AfterFunc(listPatience, cancel).Stop()
	}
	if err := list(ctx, n.origin(q.Repo)); err != nil {
		return UpstreamError{err}
	}
	return nil
}
