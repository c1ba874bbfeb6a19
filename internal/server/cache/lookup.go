package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// maxLookups bounds the answers that are remembered. Forgetting one costs a HEAD.
const maxLookups = 16384

// lookup is one question to an upstream about a manifest, shared by all who ask meanwhile.
type lookup struct {
	started time.Time
	// known is the tag's cached digest when the lookup began.
	known digest.Digest
	// overdue says that the last lookup found the tag moved, too late for its client.
	overdue bool
	done    chan struct{}

	// broken says that the image which it found could not be fetched.
	broken atomic.Bool

	// Set before done is closed.
	digest digest.Digest
	err    error
}

func (l *lookup) finished() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// lookUp joins the lookup of k that is running, or a finished one that reuse
// accepts, or else starts one with run.
func (c *Cache) lookUp(n *network, k key, known digest.Digest, reuse func(*lookup) bool, run func(context.Context) (digest.Digest, error)) *lookup {
	n.mu.Lock()
	last := n.lookups[k]
	if last != nil && (!last.finished() || reuse(last)) {
		n.mu.Unlock()
		return last
	}
	if len(n.lookups) >= maxLookups {
		maps.DeleteFunc(n.lookups, func(_ key, l *lookup) bool { return l.finished() })
	}
	l := &lookup{started: time.Now(), known: known, done: make(chan struct{})}
	l.overdue = last != nil && last.err == nil && !last.broken.Load() && last.known == known && last.digest != known
	n.lookups[k] = l
	n.mu.Unlock()

	c.spawn(func() {
		defer close(l.done)
		ctx, cancel := context.WithCancel(n.ctx)
		defer cancel()
		l.digest, l.err = run(ctx)
	})
	return l
}

// fetch stores the manifest that k gives now, and waits for that.
func (c *Cache) fetch(ctx context.Context, n *network, k key, run func(context.Context) (digest.Digest, error)) (*store.Manifest, error) {
	l := c.lookUp(n, k, "", func(*lookup) bool { return false }, run)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-l.done:
	}
	if l.err != nil {
		return nil, l.err
	}
	return c.store.Manifest(store.Ref{Repo: k.repo, Digest: l.digest})
}

// fetchTag returns the manifest of an upstream's tag. It asks by HEAD first,
// since only a GET counts against a pull quota.
func (c *Cache) fetchTag(ctx context.Context, n *network, repo, tag string) (*store.Manifest, error) {
	var m *store.Manifest
	_, err := n.ask(ctx, repo, func(ctx context.Context, from *upstream.Repository) error {
		head, err := from.Head(ctx, tag)
		if err != nil {
			return err
		}
		if d, err := store.ParseDigest(string(head.Digest)); err == nil {
			if m, err = c.store.SharedManifest(d); err == nil {
				return nil
			}
		}
		m, err = getManifest(ctx, from, tag, digest.Canonical)
		return err
	})
	return m, err
}

func (c *Cache) fetchDigest(ctx context.Context, n *network, ref store.Ref, origin store.Origin) (_ digest.Digest, err error) {
	defer func() { c.settleMoves(n, ref.Repo, err != nil && isOutage(err)) }()
	var m *store.Manifest
	_, err = n.ask(ctx, ref.Repo, func(ctx context.Context, from *upstream.Repository) (err error) {
		m, err = getManifest(ctx, from, string(ref.Digest), ref.Digest.Algorithm())
		return err
	})
	if err != nil {
		return "", err
	}
	return m.Digest, c.keep(ctx, ref.Repo, m, origin)
}

func getManifest(ctx context.Context, from *upstream.Repository, reference string, algo digest.Algorithm) (*store.Manifest, error) {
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

// keep stores an upstream's manifest, and points cached tags at it.
func (c *Cache) keep(ctx context.Context, repo string, m *store.Manifest, origin store.Origin, tags ...string) error {
	if _, err := c.stored(repo, m.Digest); err == nil && len(tags) == 0 {
		return nil
	}
	err := c.store.PutManifest(ctx, repo, m, origin, tags...)
	if errors.Is(err, store.ErrInvalidManifest) {
		return UpstreamError{err}
	}
	return err
}
