package cache

import (
	"context"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// fetchTag returns the manifest of an upstream's tag. It asks by HEAD first,
// since only a GET counts against a pull quota.
func (c *Cache) fetchTag(ctx context.Context, n *Network, name store.Name) (*store.Manifest, error) {
	var m *store.Manifest
	_, err := n.ask(ctx, name.Repo, func(ctx context.Context, from *upstream.Repository) error {
		head, err := from.Head(ctx, name.Tag)
		if err != nil {
			return err
		}
		m = c.sharedManifest(string(head.Digest))
		if m != nil {
			return nil
		}
		m, err = getManifest(ctx, from, name.Tag, digest.Canonical)
		return err
	})
	return m, err
}

// sharedManifest returns the manifest of that digest if any repository has it, and otherwise nil.
func (c *Cache) sharedManifest(text string) *store.Manifest {
	d, err := store.ParseDigest(text)
	if err != nil {
		return nil
	}
	m, err := c.store.SharedManifest(d)
	if err != nil {
		return nil
	}
	return m
}

// tagResolver fetches a tag, and points name at what it finds.
func (c *Cache) tagResolver(n *Network, name store.Name) resolver {
	return func(ctx context.Context) (digest.Digest, error) {
		m, err := c.fetchTag(ctx, n, name)
		if err != nil {
			return "", err
		}
		if err := c.keep(ctx, name, m); err != nil {
			return "", err
		}
		return m.Digest, nil
	}
}

// digestResolver fetches the manifest of a name that has only a digest.
func (c *Cache) digestResolver(n *Network, name store.Name) resolver {
	return func(ctx context.Context) (digest.Digest, error) {
		var m *store.Manifest
		_, err := n.ask(ctx, name.Repo, func(ctx context.Context, from *upstream.Repository) (err error) {
			m, err = getManifest(ctx, from, string(name.Digest), name.Digest.Algorithm())
			return err
		})
		if err == nil {
			err = c.keep(ctx, name, m)
		}
		c.settleMoves(n, name.Repo, isOutage(err))
		return name.Digest, err
	}
}

func getManifest(
	ctx context.Context, from *upstream.Repository, reference string, algo digest.Algorithm,
) (*store.Manifest, error) {
	fetched, err := from.Manifest(ctx, reference)
	if err != nil {
		return nil, err
	}
	m, err := store.ParseManifest(fetched.Body, algo)
	if err != nil {
		return nil, fmt.Errorf("%s sent an %w", from, err)
	}
	return m, nil
}

// keep stores an upstream's manifest under name.
func (c *Cache) keep(ctx context.Context, name store.Name, m *store.Manifest) error {
	if name.Tag == "" && c.hasManifest(name.Repo, m.Digest) {
		return nil
	}
	err := c.store.PutManifest(ctx, name, m)
	if errors.Is(err, image.ErrInvalidManifest) {
		return UpstreamError{err}
	}
	return err
}

func (c *Cache) stored(repo string, d digest.Digest) (*store.Manifest, error) {
	if d == "" {
		return nil, store.ErrNotFound
	}
	return c.store.Manifest(store.Ref{Repo: repo, Digest: d})
}

func (c *Cache) hasManifest(repo string, d digest.Digest) bool {
	_, err := c.stored(repo, d)
	return err == nil
}
