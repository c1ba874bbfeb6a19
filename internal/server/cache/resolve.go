package cache

import (
	"context"
	"errors"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Answer is a manifest and where it came from.
type Answer struct {
	Manifest *store.Manifest
	Source   api.Source
	// HiddenPin is the pinned digest that a stand-in is served in place of.
	HiddenPin digest.Digest
}

// maxAttempts bounds how often a name is resolved again because the store changed meanwhile.
const maxAttempts = 50

// Resolve returns the manifest of a tag or, if that is empty, of a digest.
func (c *Cache) Resolve(ctx context.Context, q Query, tag string, d digest.Digest) (answer Answer, err error) {
	for range maxAttempts {
		sweeps := c.store.Sweeps()
		if tag != "" {
			answer, err = c.byTag(ctx, q, tag, sweeps)
		} else {
			answer, err = c.byDigest(ctx, q, d, store.Cached)
		}
		isMiss := errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrOffline)
		if isMiss && c.store.SweptSince(sweeps) {
			continue
		}
		// kreg's own commands ask so to learn what they need not store again.
		if err == nil && q.StoredOnly && !c.store.IsOnDisk(q.ref(answer.Manifest.Digest)) {
			continue
		}
		break
	}
	return answer, err
}

// byTag resolves a tag to the first of: a pushed image, its pin, the cached image and the upstream's.
func (c *Cache) byTag(ctx context.Context, q Query, tag string, sweeps store.SweepCount) (Answer, error) {
	stored, err := c.store.Tag(q.Repo, tag)
	if err != nil {
		return Answer{}, err
	}
	pin := q.Pins.Digest(q.Repo, tag)

	pushed, err := c.stored(q.Repo, stored.Pushed)
	if err == nil {
		answer := Answer{Manifest: pushed, Source: pushedSource(q.Repo)}
		if pin != stored.Pushed {
			answer.HiddenPin = pin
		}
		return answer, nil
	}
	if !errors.Is(err, store.ErrNotFound) {
		return Answer{}, err
	}
	if stored.Pushed != "" && c.store.SweptSince(sweeps) {
		return Answer{}, err // the tag has moved on, and must not fall through to the upstream
	}
	if pin != "" {
		return c.byDigest(ctx, q, pin, store.Pinned)
	}
	return c.cachedTag(ctx, q, tag, stored)
}

// cachedTag resolves a tag that is neither pushed nor pinned.
func (c *Cache) cachedTag(ctx context.Context, q Query, tag string, stored store.Tag) (Answer, error) {
	n, networkErr := q.network()
	name := q.cachedName(tag)
	for _, mirror := range q.Mirrors.Of(q.Repo) {
		cached, err := c.stored(q.Repo, stored.Cached(mirror))
		switch {
		case errors.Is(err, store.ErrNotFound):
			continue
		case err != nil:
			return Answer{}, err
		case networkErr != nil:
			return Answer{Manifest: cached, Source: api.FromCache}, nil
		case mirror == name.Mirror:
			return c.revalidate(ctx, n, name, cached), nil
		default:
			return c.fetchOrFallBack(ctx, n, name, cached), nil
		}
	}
	if networkErr != nil {
		return Answer{}, networkErr
	}

	m, err := c.fetch(ctx, q, name, c.tagResolver(n, name))
	if err != nil {
		return Answer{}, err
	}
	// The lookup may have been a check of the tag before it was removed, which sets no tag.
	name.Digest = m.Digest
	if err := c.store.SetTag(name); err != nil {
		return Answer{}, err
	}
	return Answer{Manifest: m, Source: api.FromNetwork}, nil
}

// byDigest stores with origin what it has to fetch.
func (c *Cache) byDigest(ctx context.Context, q Query, d digest.Digest, origin store.Origin) (Answer, error) {
	name := store.Name{Repo: q.Repo, Digest: d, Origin: origin}
	m, err := c.stored(q.Repo, d)
	if errors.Is(err, store.ErrNotFound) && imageref.IsUpstream(q.Repo) && !q.StoredOnly {
		m, err = c.linkShared(ctx, name)
	}
	if err == nil {
		return Answer{Manifest: m, Source: storedSource(q, m)}, nil
	}
	if !errors.Is(err, store.ErrNotFound) {
		return Answer{}, err
	}

	n, err := q.network()
	if err != nil {
		return Answer{}, err
	}
	m, err = c.fetch(ctx, q, name, c.digestResolver(n, name))
	if err != nil {
		return Answer{}, err
	}
	return Answer{Manifest: m, Source: api.FromNetwork}, nil
}

// linkShared gives name's repository a manifest that another one has.
func (c *Cache) linkShared(ctx context.Context, name store.Name) (*store.Manifest, error) {
	shared, err := c.store.SharedManifest(name.Digest)
	if err != nil {
		return nil, err
	}
	if err := c.keep(ctx, name, shared); err != nil {
		return nil, err
	}
	return c.stored(name.Repo, name.Digest)
}

func storedSource(q Query, m *store.Manifest) api.Source {
	switch {
	case q.Pins.Digest(q.Repo, string(m.Digest)) != "":
		return api.FromPin
	case m.Pushed() || !imageref.IsUpstream(q.Repo):
		return pushedSource(q.Repo)
	}
	return api.FromCache
}

func pushedSource(repo string) api.Source {
	if imageref.IsUpstream(repo) {
		return api.FromStandIn
	}
	return api.FromPush
}
