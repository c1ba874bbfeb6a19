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

	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// ErrOffline is a miss that only an upstream could have filled.
var ErrOffline = errors.New("not stored, and kreg is offline")

// UpstreamError is a miss that the upstream did not fill.
type UpstreamError struct{ error }

func (e UpstreamError) Unwrap() error { return e.error }

// IsUpstreamError tells the failures of an upstream from those of kreg and its disk.
func IsUpstreamError(err error) bool {
	_, ok := errors.AsType[UpstreamError](err)
	return ok
}

// Options tune a Cache. The zero value works.
type Options struct {
	// Freshness is how long a cached tag is served without asking its upstream.
	Freshness time.Duration
	// CheckTimeout is how long a pull of a cached tag waits for the upstream's answer.
	CheckTimeout time.Duration
	// HeadStart is how long a node may pull before the rest of its image is fetched.
	HeadStart time.Duration
	// AnswerTimeout is how long an Optional query waits for a manifest, and how long a
	// client waits for a blob's headers. The default is within containerd's 30 s.
	AnswerTimeout time.Duration
}

// Query is one project's read of one repository.
type Query struct {
	*View
	Repo string
	// StoredOnly makes a miss store.ErrNotFound, with no upstream asked.
	StoredOnly bool
	// Optional says that the client would rather have a miss than wait long for a manifest.
	Optional bool
}

// network returns the way to fill a miss, or why there is none.
func (q Query) network() (*Network, error) {
	if q.StoredOnly || !imageref.IsUpstream(q.Repo) {
		return nil, store.ErrNotFound
	}
	if q.Network == nil {
		return nil, ErrOffline
	}
	// Only a parent has files, and none that is private.
	if artifact.IsReserved(q.Repo) && (q.Repo != artifact.Shared || q.Network.client.Options().Parent.URL == "") {
		return nil, store.ErrNotFound
	}
	return q.Network, nil
}

func (q Query) ref(d digest.Digest) store.Ref { return store.Ref{Repo: q.Repo, Digest: d} }

// cachedName returns a tag as the project's own mirror has it.
func (q Query) cachedName(tag string) store.Name {
	return store.Name{Repo: q.Repo, Tag: tag, Origin: store.Cached, Mirror: q.Mirrors.Own(q.Repo)}
}

// Cache is safe for concurrent use.
type Cache struct {
	store *store.Store
	log   logrus.FieldLogger
	opts  Options

	work       sync.WaitGroup
	completing atomic.Int32
	hurry      chan struct{} // closed to end every head start
	hurryOnce  sync.Once

	mu     sync.Mutex
	closed bool
	// online is the context of all networks that were made since the last Disconnect.
	online     context.Context
	disconnect context.CancelFunc
	downloads  map[downloadKey]*download
}

// New returns a cache that keeps what it fetches in s.
func New(s *store.Store, log logrus.FieldLogger, opts Options) *Cache {
	opts.Freshness = cmp.Or(opts.Freshness, 3*time.Minute)
	opts.CheckTimeout = cmp.Or(opts.CheckTimeout, 1500*time.Millisecond)
	opts.HeadStart = cmp.Or(opts.HeadStart, 2*time.Second)
	opts.AnswerTimeout = cmp.Or(opts.AnswerTimeout, 20*time.Second)
	c := &Cache{store: s, log: log, opts: opts, hurry: make(chan struct{}), downloads: map[downloadKey]*download{}}
	c.online, c.disconnect = context.WithCancel(context.Background())
	return c
}

// Disconnect ends all downloads. The networks that were made so far stay unusable.
func (c *Cache) Disconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disconnect()
	if !c.closed {
		c.online, c.disconnect = context.WithCancel(context.Background())
	}
}

// Close ends all downloads and waits for them.
func (c *Cache) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.Disconnect()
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
