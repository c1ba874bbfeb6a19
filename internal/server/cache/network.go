package cache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

const (
	// parentPatience leaves the upstream its time within the 30 s that containerd waits.
	parentPatience = 5 * time.Second
	// troubleLasts is how long a failed server is not waited for again.
	troubleLasts = 30 * time.Second
	// parentHost stands for the parent among the hosts in trouble.
	parentHost = ""
)

// network is one configuration of the upstreams, with what was learnt through it.
type network struct {
	// ctx ends when the cache goes offline. Fetches use it rather than a
	// request's, since other requests share them.
	ctx    context.Context
	client *upstream.Client
	log    logrus.FieldLogger

	mu      sync.Mutex
	lookups map[key]*lookup
	trouble map[string]time.Time
	// moves are the cached tags whose new image is being served, but is not whole yet.
	moves map[key]*lookup
	// completed says when each image was last checked for missing parts.
	completed map[store.Ref]time.Time
}

func newNetwork(ctx context.Context, client *upstream.Client, log logrus.FieldLogger) *network {
	return &network{
		ctx: ctx, client: client, log: log,
		lookups: map[key]*lookup{}, moves: map[key]*lookup{}, trouble: map[string]time.Time{}, completed: map[store.Ref]time.Time{},
	}
}

func (n *network) origin(repo string) *upstream.Repository {
	host, path, _ := imageref.SplitRepository(repo)
	return n.client.Repository(host, path)
}

// ask calls fetch with the parent's copy of repo and, unless that succeeds,
// with the upstream's. The context stays alive after a success, for a download.
func (n *network) ask(ctx context.Context, repo string, fetch func(context.Context, *upstream.Repository) error) (fromParent bool, err error) {
	host, path, _ := imageref.SplitRepository(repo)
	if parent := n.client.Parent(host, path); parent != nil && !n.inTrouble(parentHost) {
		ctx, cancel := context.WithCancelCause(ctx)
		timer := time.AfterFunc(parentPatience, func() { cancel(fmt.Errorf("no answer within %s", parentPatience)) })
		err := fetch(ctx, parent)
		timer.Stop()
		if err == nil {
			return true, nil
		}
		cancel(nil)
		n.parentFailed(parent.String(), err)
	}
	if err := fetch(ctx, n.origin(repo)); err != nil {
		if isOutage(err) {
			n.noteTrouble(host)
		}
		return false, UpstreamError{err}
	}
	return false, nil
}

func (n *network) parentFailed(what string, err error) {
	if errors.Is(err, upstream.ErrNotFound) {
		return
	}
	n.log.Warnf("going on without the parent cache for %s: %v", what, err)
	if isOutage(err) {
		n.noteTrouble(parentHost)
	}
}

// isOutage tells a failure of the server from an answer about one name.
func isOutage(err error) bool {
	return !errors.Is(err, upstream.ErrNotFound) && !errors.Is(err, upstream.ErrDenied) && !errors.Is(err, upstream.ErrSchema1)
}

func (n *network) noteTrouble(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.trouble) >= maxLookups {
		clear(n.trouble)
	}
	n.trouble[host] = time.Now()
}

func (n *network) inTrouble(host string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Since(n.trouble[host]) < troubleLasts
}
