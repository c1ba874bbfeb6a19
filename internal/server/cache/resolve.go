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

// Tag resolves a tag to the first of: a pushed image, its pin, the cached image and the upstream's.
func (c *Cache) Tag(ctx context.Context, q Query, tag string) (Answer, error) {
	stored, err := c.store.Tag(q.Repo, tag)
	if err != nil {
		return Answer{}, err
	}
	pin := c.Pin(q.Repo, tag)
	if m, err := c.stored(q.Repo, stored.Pushed); !errors.Is(err, store.ErrNotFound) {
		answer := Answer{Manifest: m, Source: pushedSource(q.Repo)}
		if pin != stored.Pushed {
			answer.HiddenPin = pin
		}
		return answer, err
	}
	if pin != "" {
		return c.byDigest(ctx, q, pin, store.Pinned)
	}

	n, noNetwork := c.networkFor(q)
	cached, err := c.stored(q.Repo, stored.Cached)
	switch {
	case err == nil && n == nil:
		return Answer{Manifest: cached, Source: api.FromCache}, nil
	case err == nil:
		return c.revalidate(ctx, n, key{q.Repo, tag}, cached), nil
	case !errors.Is(err, store.ErrNotFound):
		return Answer{}, err
	case n == nil:
		return Answer{}, noNetwork
	}
	m, err := c.fetch(ctx, n, key{q.Repo, tag}, func(ctx context.Context) (digest.Digest, error) {
		m, err := c.fetchTag(ctx, n, q.Repo, tag)
		if err != nil {
			return "", err
		}
		return m.Digest, c.keep(ctx, q.Repo, m, store.Cached, tag)
	})
	if err == nil {
		// The lookup may have been a check of the tag before it was removed, which sets no tag.
		err = c.store.SetTag(store.Name{Repo: q.Repo, Tag: tag, Digest: m.Digest, Origin: store.Cached})
	}
	return Answer{Manifest: m, Source: api.FromNetwork}, err
}

// Digest returns a manifest from the store or else from the upstream.
func (c *Cache) Digest(ctx context.Context, q Query, d digest.Digest) (Answer, error) {
	return c.byDigest(ctx, q, d, store.Cached)
}

func (c *Cache) stored(repo string, d digest.Digest) (*store.Manifest, error) {
	if d == "" {
		return nil, store.ErrNotFound
	}
	return c.store.Manifest(store.Ref{Repo: repo, Digest: d})
}

func (c *Cache) byDigest(ctx context.Context, q Query, d digest.Digest, origin store.Origin) (Answer, error) {
	m, err := c.stored(q.Repo, d)
	if errors.Is(err, store.ErrNotFound) && imageref.IsUpstream(q.Repo) && !q.StoredOnly {
		if m, err = c.store.SharedManifest(d); err == nil {
			err = c.keep(ctx, q.Repo, m, origin)
		}
		if err == nil {
			m, err = c.stored(q.Repo, d)
		}
	}
	switch {
	case err == nil && c.Pin(q.Repo, string(d)) != "":
		return Answer{Manifest: m, Source: api.FromPin}, nil
	case err == nil && (m.Pushed() || !imageref.IsUpstream(q.Repo)):
		return Answer{Manifest: m, Source: pushedSource(q.Repo)}, nil
	case !errors.Is(err, store.ErrNotFound):
		return Answer{Manifest: m, Source: api.FromCache}, err
	}

	n, err := c.networkFor(q)
	if err != nil {
		return Answer{}, err
	}
	m, err = c.fetch(ctx, n, key{q.Repo, string(d)}, func(ctx context.Context) (digest.Digest, error) {
		return c.fetchDigest(ctx, n, store.Ref{Repo: q.Repo, Digest: d}, origin)
	})
	return Answer{Manifest: m, Source: api.FromNetwork}, err
}

func pushedSource(repo string) api.Source {
	if imageref.IsUpstream(repo) {
		return api.FromStandIn
	}
	return api.FromPush
}
