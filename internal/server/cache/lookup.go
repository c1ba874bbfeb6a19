package cache

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/server/store"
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

// resolver asks an upstream for a manifest, stores it and returns its digest.
type resolver func(context.Context) (digest.Digest, error)

func (l *lookup) finished() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// foundMove reports whether the finished l found a usable image in place of known.
func (l *lookup) foundMove(known digest.Digest) bool {
	return l.err == nil && !l.broken.Load() && l.known == known && l.digest != known
}

// lookUp returns the lookup of name that is running, or a finished one that reuse
// accepts. Otherwise it returns a new one, which the caller must start.
func (n *Network) lookUp(name store.Name, known digest.Digest, reuse func(*lookup) bool) (l *lookup, isNew bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	last := n.lookups[name]
	if last != nil && (!last.finished() || reuse(last)) {
		return last, false
	}
	if len(n.lookups) >= maxLookups {
		maps.DeleteFunc(n.lookups, func(_ store.Name, l *lookup) bool { return l.finished() })
	}
	l = &lookup{started: time.Now(), known: known, done: make(chan struct{})}
	l.overdue = last != nil && last.foundMove(known)
	n.lookups[name] = l
	return l, true
}

func (c *Cache) start(n *Network, l *lookup, resolve resolver) {
	c.spawn(func() {
		defer close(l.done)
		ctx, cancel := context.WithCancel(n.ctx)
		defer cancel()
		l.digest, l.err = resolve(ctx)
	})
}

// fetch stores the manifest that name gives now, and waits for that.
func (c *Cache) fetch(ctx context.Context, q Query, name store.Name, resolve resolver) (*store.Manifest, error) {
	l, isNew := q.Network.lookUp(name, "", func(*lookup) bool { return false })
	if isNew {
		c.start(q.Network, l, resolve)
	}
	var timeout <-chan time.Time
	if q.Optional {
		timeout = time.After(c.opts.AnswerTimeout)
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-timeout:
		return nil, UpstreamError{fmt.Errorf("%s has not answered within %s", hostOf(q.Repo), c.opts.AnswerTimeout)}
	case <-l.done:
	}
	if l.err != nil {
		return nil, l.err
	}
	return c.stored(name.Repo, l.digest)
}

// await reports whether l finished within timeout of its start. A host that does not is taken to be down.
func (n *Network) await(ctx context.Context, repo string, l *lookup, timeout time.Duration) bool {
	select {
	case <-l.done:
		return true
	case <-time.After(timeout - time.Since(l.started)):
		n.noteOutage(hostOf(repo))
		return false
	case <-ctx.Done():
		return false
	}
}
