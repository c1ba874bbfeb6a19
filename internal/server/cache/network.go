package cache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

const (
	// parentTimeout leaves the upstream its time within the 30 s that containerd waits.
	parentTimeout = 5 * time.Second
	// backoffPeriod is how long a failed server is not waited for again.
	backoffPeriod = 30 * time.Second
	// parentHost stands for the parent among the hosts that have failed.
	parentHost = ""
)

// Network is one configuration of the upstreams, with what was learnt through it.
// Only requests on the same configuration share a lookup or a download.
type Network struct {
	id string
	// ctx ends when the cache goes offline. Fetches use it rather than a
	// request's, since other requests share them.
	ctx       context.Context
	client    *upstream.Client
	fetcher   *fetch.Client
	log       logrus.FieldLogger
	fillSlots chan struct{}

	mu      sync.Mutex
	lookups map[store.Name]*lookup
	// outages says when each host last failed.
	outages map[string]time.Time
	// moves are the cached tags whose new image is being served, but is not whole yet.
	moves map[store.Name]*lookup
	// completed says when each image was last checked for missing parts.
	completed map[store.Ref]time.Time
}

// NewNetwork checks opts and returns a network on which every cached tag is due
// for a check. id is the same for equal options, and only for those.
func (c *Cache) NewNetwork(id string, opts upstream.Options) (*Network, error) {
	opts.Log = c.log
	client, err := upstream.New(opts)
	if err != nil {
		return nil, err
	}
	fetcher, err := fetch.New(opts)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return &Network{
		fetcher:   fetcher,
		id:        id,
		ctx:       c.online,
		client:    client,
		log:       c.log,
		fillSlots: make(chan struct{}, backgroundFills),
		lookups:   map[store.Name]*lookup{},
		outages:   map[string]time.Time{},
		moves:     map[store.Name]*lookup{},
		completed: map[store.Ref]time.Time{},
	}, nil
}

// Close drops the idle connections. Downloads in progress go on.
func (n *Network) Close() {
	n.client.Close()
	n.fetcher.Close()
}

// WhileOnline returns a context that also ends when the cache goes offline.
func (n *Network) WhileOnline(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(n.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (n *Network) origin(repo string) *upstream.Repository {
	host, path, _ := imageref.SplitRepository(repo)
	return n.client.Repository(host, path)
}

// fetcher reads something from a repository.
type fetcher func(context.Context, *upstream.Repository) error

// ask calls fetch with the parent's copy of repo and, unless that succeeds,
// with the upstream's. The context stays alive after a success, for a download.
func (n *Network) ask(ctx context.Context, repo string, fetch fetcher) (fromParent bool, err error) {
	if n.askParent(ctx, repo, fetch) {
		return true, nil
	}
	if artifact.IsReserved(repo) {
		return false, UpstreamError{fmt.Errorf("%w in the parent", upstream.ErrNotFound)}
	}
	if err := fetch(ctx, n.origin(repo)); err != nil {
		if isOutage(err) {
			n.noteOutage(hostOf(repo))
		}
		return false, UpstreamError{err}
	}
	return false, nil
}

func (n *Network) askParent(ctx context.Context, repo string, fetch fetcher) (answered bool) {
	host, path, _ := imageref.SplitRepository(repo)
	parent := n.client.Parent(host, path)
	if parent == nil || n.isDown(parentHost) {
		return false
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(parentTimeout, func() { cancel(fmt.Errorf("no answer within %s", parentTimeout)) })
	err := fetch(ctx, parent)
	timer.Stop()
	if err != nil {
		cancel(nil)
		n.parentFailed(parent.String(), err)
	}
	return err == nil
}

func (n *Network) parentFailed(what string, err error) {
	if errors.Is(err, upstream.ErrNotFound) {
		return
	}
	n.log.Warnf("going on without the parent cache for %s: %v", what, err)
	if isOutage(err) {
		n.noteOutage(parentHost)
	}
}

// isOutage tells a failure of the server from a success or an answer about one name.
func isOutage(err error) bool {
	for _, answer := range []error{nil, upstream.ErrNotFound, upstream.ErrDenied, upstream.ErrSchema1} {
		if errors.Is(err, answer) {
			return false
		}
	}
	return true
}

func (n *Network) noteOutage(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.outages) >= maxLookups {
		clear(n.outages)
	}
	n.outages[host] = time.Now()
}

// isDown reports whether host failed a moment ago.
func (n *Network) isDown(host string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Since(n.outages[host]) < backoffPeriod
}
