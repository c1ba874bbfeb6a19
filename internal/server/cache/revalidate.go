package cache

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const (
	// longPatience is how long a pull waits for a cached tag that is known to have moved.
	longPatience = 10 * time.Second
	// maxMoves bounds the moves that wait for their image. One that is forgotten is
	// met again at the next pull of its tag.
	maxMoves = 256
)

// revalidate returns the upstream's manifest if the tag has moved, and the
// cached one if it has not or if the upstream does not say so in time.
//
// The stored tag follows only once the new image is whole. Until then it keeps
// an image that can be served when the upstream cannot be reached.
func (c *Cache) revalidate(ctx context.Context, n *network, k key, cached *store.Manifest) Answer {
	asIs := Answer{Manifest: cached, Source: api.FromCache}
	l := c.lookUp(n, k, cached.Digest, func(l *lookup) bool {
		// Another digest than these two was stored after the lookup.
		return time.Since(l.started) < c.opts.Freshness && (l.known == cached.Digest || l.digest == cached.Digest)
	}, func(ctx context.Context) (digest.Digest, error) {
		m, err := c.fetchTag(ctx, n, k.repo, k.reference)
		if err == nil {
			return m.Digest, c.keep(ctx, k.repo, m, store.Pinned)
		}
		if n.ctx.Err() == nil {
			c.log.Warnf("serving the cached %s: %v", imageref.Ref{Repository: k.repo, Tag: k.reference}, err)
		}
		return "", err
	})
	if !l.finished() && !c.await(ctx, n, k.repo, l) || l.err != nil || l.digest == cached.Digest {
		return asIs
	}
	m, err := c.stored(k.repo, l.digest)
	if err != nil || l.broken.Load() {
		return asIs
	}
	n.mu.Lock()
	if len(n.moves) >= maxMoves {
		clear(n.moves)
	}
	n.moves[k] = l
	n.mu.Unlock()
	c.settleMoves(n, k.repo, false)
	return Answer{Manifest: m, Source: api.FromNetwork}
}

// await reports whether l finished while it was worth waiting for.
func (c *Cache) await(ctx context.Context, n *network, repo string, l *lookup) bool {
	host, _, _ := imageref.SplitRepository(repo)
	patience := c.opts.Patience
	if l.overdue {
		patience = longPatience // or a slow upstream could never move a tag
	} else if n.inTrouble(host) {
		return false
	}
	select {
	case <-l.done:
		return true
	case <-time.After(patience - time.Since(l.started)):
		n.noteTrouble(host)
	case <-ctx.Done():
	}
	return false
}

// settleMoves moves each tag of repo whose new image has become whole. After a
// failed fetch it gives the moves up instead, until their tags are checked again.
func (c *Cache) settleMoves(n *network, repo string, failed bool) {
	n.mu.Lock()
	moves := maps.Clone(n.moves)
	n.mu.Unlock()
	for k, l := range moves {
		if k.repo != repo || !c.settle(k, l, failed) {
			continue
		}
		n.mu.Lock()
		if n.moves[k] == l {
			delete(n.moves, k)
		}
		n.mu.Unlock()
	}
}

// settle reports whether the move that l found is over.
func (c *Cache) settle(k key, l *lookup, failed bool) bool {
	tag, tagErr := c.store.Tag(k.repo, k.reference)
	from, fromErr := c.stored(k.repo, tag.Cached)
	to, toErr := c.stored(k.repo, l.digest)
	switch {
	case errors.Join(tagErr, fromErr, toErr) != nil || tag.Cached != l.known:
		return true // removed or set meanwhile
	case !c.lacksParts(k.repo, to) || c.lacksParts(k.repo, from):
		return c.store.SetTag(store.Name{Repo: k.repo, Tag: k.reference, Digest: l.digest, Origin: store.Cached}) == nil
	case failed:
		c.log.Warnf("serving the cached %s, since its new image cannot be fetched", imageref.Ref{Repository: k.repo, Tag: k.reference})
		l.broken.Store(true)
		return true
	}
	return false
}
