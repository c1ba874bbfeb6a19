// Package cache decides what a name resolves to, and fills the store from
// upstream registries on a miss.
package cache

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// ErrOffline is a miss that only an upstream could have filled.
var ErrOffline = errors.New("not stored, and kreg is offline")

// UpstreamError is a miss that the upstream did not fill.
type UpstreamError struct{ error }

func (e UpstreamError) Unwrap() error { return e.error }

// Options tune a Cache. The zero value works.
type Options struct {
	// Freshness is how long a cached tag is served without asking its upstream.
	Freshness time.Duration
	// Patience is how long a pull of a cached tag waits for the upstream's answer.
	Patience time.Duration
	// HeadStart is how long a node may pull before the rest of its image is fetched.
	HeadStart time.Duration
}

// Query is a read of one repository.
type Query struct {
	Repo string
	// StoredOnly makes a miss store.ErrNotFound, with no upstream asked.
	StoredOnly bool
}

// Cache is safe for concurrent use. It is offline until it is given a client.
type Cache struct {
	store *store.Store
	log   logrus.FieldLogger
	opts  Options

	network atomic.Pointer[network] // nil while offline
	pins    atomic.Pointer[pinSet]
	work    sync.WaitGroup

	completing atomic.Int32
	fillSlots  chan struct{}
	hurry      chan struct{} // closed to end every head start
	hurryOnce  sync.Once

	mu        sync.Mutex
	closed    bool
	hangUp    context.CancelFunc
	downloads map[digest.Digest]*download
}

// New returns a cache that keeps what it fetches in s.
func New(s *store.Store, log logrus.FieldLogger, opts Options) *Cache {
	opts.Freshness = cmp.Or(opts.Freshness, 3*time.Minute)
	opts.Patience = cmp.Or(opts.Patience, 1500*time.Millisecond)
	opts.HeadStart = cmp.Or(opts.HeadStart, 2*time.Second)
	c := &Cache{
		store: s, log: log, opts: opts,
		fillSlots: make(chan struct{}, backgroundFills),
		hurry:     make(chan struct{}),
		downloads: map[digest.Digest]*download{},
	}
	c.SetPins(nil)
	return c
}

// SetClient changes the way to the upstreams, and makes every cached tag due
// for a check. A nil client takes the cache offline and ends all downloads.
func (c *Cache) SetClient(client *upstream.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.network.Load()
	if old != nil {
		old.client.Close()
	}
	switch {
	case client != nil && old != nil:
		c.network.Store(newNetwork(old.ctx, client, c.log))
	case client != nil && !c.closed:
		var ctx context.Context
		ctx, c.hangUp = context.WithCancel(context.Background())
		c.network.Store(newNetwork(ctx, client, c.log))
	case old != nil:
		c.network.Store(nil)
		c.hangUp()
	}
}

// Close ends all downloads and waits for them.
func (c *Cache) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.SetClient(nil)
	c.work.Wait()
}

// spawn runs work that must outlive the request that caused it.
func (c *Cache) spawn(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		go work() // which fails at once, since its context has ended
		return
	}
	c.work.Go(work)
}

// networkFor returns the way to fill a miss, or why there is none.
func (c *Cache) networkFor(q Query) (*network, error) {
	if q.StoredOnly || !imageref.IsUpstream(q.Repo) {
		return nil, store.ErrNotFound
	}
	if n := c.network.Load(); n != nil {
		return n, nil
	}
	return nil, ErrOffline
}
