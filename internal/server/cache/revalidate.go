package cache

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const (
	// longCheckTimeout is how long a pull waits when its cached tag is probably not the upstream's.
	longCheckTimeout = 10 * time.Second
	// maxMoves bounds the moves that wait for their image. One that is forgotten is
	// met again at the next pull of its tag.
	maxMoves = 256
)

// revalidate returns the upstream's manifest if the tag has moved, and the
// cached one if it has not or if the upstream does not say so in time.
//
// The stored tag follows only once the new image is whole. Until then it keeps
// an image that can be served when the upstream cannot be reached.
func (c *Cache) revalidate(ctx context.Context, n *Network, name store.Name, cached *store.Manifest) Answer {
	unchanged := Answer{Manifest: cached, Source: api.FromCache}
	l, isNew := n.lookUp(name, cached.Digest, func(l *lookup) bool {
		// Another digest than these two was stored after the lookup.
		return c.isFresh(l) && (l.known == cached.Digest || l.digest == cached.Digest)
	})
	if isNew {
		c.start(n, l, c.warnOnFailure(n, name, c.checkResolver(n, name)))
	}
	if !c.awaitCheck(ctx, n, name.Repo, l) {
		return unchanged
	}
	if l.err != nil || l.digest == cached.Digest || l.broken.Load() {
		return unchanged
	}
	moved, err := c.stored(name.Repo, l.digest)
	if err != nil {
		return unchanged
	}
	n.noteMove(name, l)
	c.settleMoves(n, name.Repo, false)
	return Answer{Manifest: moved, Source: api.FromNetwork}
}

// fetchOrFallBack resolves a tag that the project's own mirror has not answered
// yet. fallback, which came from elsewhere, is served if it does not answer now.
func (c *Cache) fetchOrFallBack(ctx context.Context, n *Network, name store.Name, fallback *store.Manifest) Answer {
	cached := Answer{Manifest: fallback, Source: api.FromCache}
	l, isNew := n.lookUp(name, "", func(l *lookup) bool { return c.isFresh(l) && l.err != nil })
	if isNew {
		c.start(n, l, c.warnOnFailure(n, name, c.tagResolver(n, name)))
	}
	if !l.finished() && (n.isDown(hostOf(name.Repo)) || !n.await(ctx, name.Repo, l, longCheckTimeout)) {
		return cached
	}
	if l.err != nil || l.digest == fallback.Digest {
		return cached
	}
	m, err := c.stored(name.Repo, l.digest)
	if err != nil {
		return cached
	}
	return Answer{Manifest: m, Source: api.FromNetwork}
}

func (c *Cache) isFresh(l *lookup) bool { return time.Since(l.started) < c.opts.Freshness }

// checkResolver fetches a tag, and leaves the stored one as it is.
func (c *Cache) checkResolver(n *Network, name store.Name) resolver {
	return func(ctx context.Context) (digest.Digest, error) {
		m, err := c.fetchTag(ctx, n, name)
		if err != nil {
			return "", err
		}
		if err := c.keep(ctx, store.Name{Repo: name.Repo, Origin: store.Pinned}, m); err != nil {
			return "", err
		}
		return m.Digest, nil
	}
}

// warnOnFailure is for a resolver whose failure no client is told.
func (c *Cache) warnOnFailure(n *Network, name store.Name, resolve resolver) resolver {
	return func(ctx context.Context) (digest.Digest, error) {
		d, err := resolve(ctx)
		if err != nil && n.ctx.Err() == nil {
			c.log.Warnf("serving the cached %s: %v", name, err)
		}
		return d, err
	}
}

// awaitCheck reports whether l finished while it was worth waiting for.
func (c *Cache) awaitCheck(ctx context.Context, n *Network, repo string, l *lookup) bool {
	switch {
	case l.finished():
		return true
	case l.overdue: // or a slow upstream could never move a tag
		return n.await(ctx, repo, l, longCheckTimeout)
	case n.isDown(hostOf(repo)):
		return false
	}
	return n.await(ctx, repo, l, c.opts.CheckTimeout)
}

func (n *Network) noteMove(name store.Name, l *lookup) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.moves) >= maxMoves {
		clear(n.moves)
	}
	n.moves[name] = l
}

// settleMoves moves each tag of repo whose new image has become whole. After a
// failed fetch it gives the moves up instead, until their tags are checked again.
func (c *Cache) settleMoves(n *Network, repo string, failed bool) {
	n.mu.Lock()
	moves := maps.Clone(n.moves)
	n.mu.Unlock()
	for name, l := range moves {
		if name.Repo != repo || !c.settle(name, l, failed) {
			continue
		}
		n.mu.Lock()
		if n.moves[name] == l {
			delete(n.moves, name)
		}
		n.mu.Unlock()
	}
}

// settle reports whether the move that l found is over.
func (c *Cache) settle(name store.Name, l *lookup, failed bool) bool {
	tag, tagErr := c.store.Tag(name.Repo, name.Tag)
	current := tag.Cached(name.Mirror)
	from, fromErr := c.stored(name.Repo, current)
	to, toErr := c.stored(name.Repo, l.digest)
	switch {
	case errors.Join(tagErr, fromErr, toErr) != nil || current != l.known:
		return true // removed or set meanwhile
	case !c.lacksParts(name.Repo, to) || c.lacksParts(name.Repo, from):
		name.Digest = l.digest
		err := c.store.SetTag(name)
		return err == nil
	case failed:
		c.log.Warnf("serving the cached %s, since its new image cannot be fetched", name)
		l.broken.Store(true)
		return true
	}
	return false
}
