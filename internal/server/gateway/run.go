package gateway

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/record"
)

const (
	// maxRuns bounds the runs at one time.
	maxRuns = 1000
	// hookTimeout bounds the work that protocols have left for the end of a run.
	hookTimeout = 5 * time.Minute
)

// run is one command, with all that it starts.
type run struct {
	id, secret string
	// parent is the ID of the run that this one is nested in, which may have ended.
	parent string
	// Run has the run's own tally first, and then those of the runs around it.
	projects.Run
	allowPrivate bool
	// ctx ends with the run.
	ctx  context.Context
	memo sync.Map

	// finishing is held while hooks run.
	finishing sync.Mutex
	mu        sync.Mutex
	hooks     []func(context.Context)
	// downloads are closed once their outcome is recorded.
	downloads map[chan struct{}]bool
	// digests are what each file that is not pinned first had, by key.
	digests map[string]string
	// redirects are the files for which a client was sent to their lasting address, by its key.
	redirects map[string]redirected
}

func newRunOf(project projects.Run) *run {
	return &run{
		id:        rand.Text(),
		secret:    rand.Text(),
		Run:       project,
		downloads: map[chan struct{}]bool{},
		digests:   map[string]string{},
		redirects: map[string]redirected{},
	}
}

// StartRun starts a run for a project. It lasts until ctx ends or the gateway closes, and done is closed then.
func (g *Gateway) StartRun(ctx context.Context, dir string, newRun api.NewRun) (api.Run, <-chan struct{}, error) {
	ca, err := g.CA()
	if err != nil {
		return api.Run{}, nil, err
	}
	started := newRunOf(projects.Run{Dir: dir, Offline: newRun.Offline, Tallies: []*record.Tally{g.recorder.NewTally()}})
	started.allowPrivate = newRun.AllowPrivate
	if parent := g.findRun(newRun.Parent); parent != nil {
		started.parent = parent.id
		started.Offline = started.Offline || parent.Offline
		started.Tallies = append(started.Tallies, parent.Tallies...)
	}
	if err := g.addRun(ctx, started); err != nil {
		return api.Run{}, nil, err
	}
	offline := started.Offline || g.projects.Offline()
	return api.Run{ID: started.id, Secret: started.secret, Offline: offline, CA: ca}, started.ctx.Done(), nil
}

func (g *Gateway) addRun(ctx context.Context, started *run) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open.Err() != nil {
		return errStopping
	}
	if len(g.runs) >= maxRuns {
		return fmt.Errorf("there are %d runs already, which is the limit; wait for some to end", maxRuns)
	}
	var end context.CancelFunc
	started.ctx, end = context.WithCancel(g.open)
	g.runs[started.id] = started
	g.work.Go(func() {
		select {
		case <-ctx.Done():
		case <-g.open.Done():
		}
		end()
		g.mu.Lock()
		delete(g.runs, started.id)
		g.dropClaims(started)
		g.mu.Unlock()
		started.runHooks(g.open)
	})
	return nil
}

// findRun returns nil unless the run is live.
func (g *Gateway) findRun(id string) *run {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.runs[id]
}

// RunRecord returns what a live run has asked for.
func (g *Gateway) RunRecord(ctx context.Context, id string) (record.View, bool) {
	found := g.findRun(id)
	if found == nil {
		return record.View{}, false
	}
	found.awaitDownloads(ctx)
	found.runHooks(ctx)
	return g.recorder.Tallied(found.Tallies[0]), true
}

// Attribute has a request to kreg's own APIs count for the run that it names, if that is live,
// or else for those that have claimed its cluster.
func (g *Gateway) Attribute(r *http.Request) *http.Request {
	ids := r.Header[api.RunHeader]
	if len(ids) == 0 {
		return g.attributeToCluster(r)
	}
	found := g.findRun(ids[0])
	if found == nil {
		return r
	}
	return r.WithContext(projects.WithRun(r.Context(), found.Run))
}

// authenticate returns the live run whose credentials r has, or nil.
func (g *Gateway) authenticate(r *http.Request) *run {
	login := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	id, secret, _ := login.BasicAuth()
	found := g.findRun(id)
	if found == nil || subtle.ConstantTimeCompare([]byte(secret), []byte(found.secret)) != 1 {
		return nil
	}
	return found
}

func (r *run) runHooks(ctx context.Context) {
	r.finishing.Lock()
	defer r.finishing.Unlock()
	r.mu.Lock()
	hooks := r.hooks
	r.hooks = nil
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	for _, hook := range hooks {
		hook(ctx)
	}
}

// beginDownload has the run's record wait until recorded is called.
func (r *run) beginDownload() (recorded func()) {
	done := make(chan struct{})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.downloads[done] = true
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.downloads, done)
		close(done)
	}
}

// awaitDownloads does not wait for good, since a process in the background may still be reading.
func (r *run) awaitDownloads(ctx context.Context) {
	r.mu.Lock()
	downloads := maps.Clone(r.downloads)
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, lingerTime+time.Second)
	defer cancel()
	for done := range downloads {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// hasChanged reports whether a file had other bytes earlier in the run.
func (r *run) hasChanged(item api.Item) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	first, seen := r.digests[item.Key()]
	if !seen && len(r.digests) < api.MaxItems {
		r.digests[item.Key()] = item.Digest
	}
	return seen && first != item.Digest
}
