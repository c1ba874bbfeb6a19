// Package gateway is the proxy that a run's clients go through. It ends their TLS with
// kreg's own CA, answers from the project's pins and the store, and records what they ask for.
package gateway

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/files"
	"github.com/kreg-dev/kreg/internal/server/oci"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// Limits on the connections within tunnels.
const (
	headerTimeout  = 20 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// ErrNotMine is how a Protocol leaves a request to the next one.
var ErrNotMine = errors.New("the request is of another protocol")

// Protocol answers the requests that cannot be replayed as plain files.
type Protocol interface {
	// Serve returns ErrNotMine, having written nothing, to let the next protocol
	// answer. Any other error is sent to the client, and is not recorded.
	Serve(w http.ResponseWriter, r *Request) error
}

// Options are the parts of the daemon that a Gateway serves from.
type Options struct {
	Store    *store.Store
	Cache    *cache.Cache
	Files    *files.Files
	Recorder *record.Recorder
	Projects *projects.Set
	OCI      *oci.Handler
	Log      logrus.FieldLogger
	// Protocols are asked in order, after the registry's. What none of them takes is a file.
	Protocols []Protocol
}

// Gateway is safe for concurrent use.
type Gateway struct {
	store     *store.Store
	cache     *cache.Cache
	files     *files.Files
	recorder  *record.Recorder
	projects  *projects.Set
	log       logrus.FieldLogger
	protocols []Protocol
	authority *authority
	buffers   sync.Pool

	// inner serves the connections within tunnels.
	inner *http.Server
	// open ends with Close, and every run with it.
	open  context.Context
	close context.CancelFunc
	work  sync.WaitGroup

	mu        sync.Mutex
	runs      map[string]*run
	claims    []claim
	downloads map[downloadKey]*download

	// podMu is taken before mu.
	podMu   sync.Mutex
	podRuns map[Cluster]*podRun
}

// New returns a gateway with no run. It makes its CA only when the first one starts.
func New(opts Options) *Gateway {
	g := &Gateway{
		store:     opts.Store,
		cache:     opts.Cache,
		files:     opts.Files,
		recorder:  opts.Recorder,
		projects:  opts.Projects,
		log:       opts.Log,
		protocols: append([]Protocol{registry{opts.OCI}}, opts.Protocols...),
		authority: &authority{store: opts.Store, log: opts.Log},
		runs:      map[string]*run{},
		downloads: map[downloadKey]*download{},
		podRuns:   map[Cluster]*podRun{},
	}
	g.buffers.New = func() any { return new(buffer) }
	g.open, g.close = context.WithCancel(context.Background())
	g.inner = &http.Server{
		Handler:           http.HandlerFunc(g.serveTunnelled),
		ConnContext:       withTunnel,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	return g
}

// Close ends all runs, and waits for their downloads to stop.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.close()
	g.mu.Unlock()
	g.work.Wait()
}

// IsProxyRequest reports whether r is for a proxy, and not for kreg's own APIs.
func IsProxyRequest(r *http.Request) bool {
	// A request that was made in this process has a whole URL too, but has come over no connection.
	isAbsolute := r.URL.Host != "" && r.Context().Value(http.LocalAddrContextKey) != nil
	return r.Method == http.MethodConnect || isAbsolute
}

// ServeHTTP answers a request for a proxy.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	run := g.authenticate(r)
	if run == nil {
		// git sends its credentials only once it is asked for them.
		w.Header().Set("Proxy-Authenticate", `Basic realm="kreg"`)
		writeReason(w, http.StatusProxyAuthRequired,
			"this proxy serves only a `kreg run` that has not ended; start the command with `kreg run`")
		return
	}
	if r.Method == http.MethodConnect {
		g.connect(w, r, run)
		return
	}
	if r.URL.Scheme != "http" && r.URL.Scheme != "https" {
		writeReason(w, http.StatusBadRequest, "this proxy speaks only HTTP and HTTPS")
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(run.ctx, cancel)()
	g.serve(w, g.newRequest(r.WithContext(ctx), run))
}

func (g *Gateway) serve(w http.ResponseWriter, r *Request) {
	if err := g.dispatch(w, r); err != nil {
		g.writeError(w, err)
	}
}

func (g *Gateway) dispatch(w http.ResponseWriter, r *Request) error {
	if len(r.name) > api.MaxNameLength || len(r.Header.Get("Accept")) > api.MaxNameLength {
		return errLongName
	}
	if r.project.Policy.IsDirect(fetch.Host(r.URL)) {
		return r.PassOn(w, directReason)
	}
	for _, protocol := range g.protocols {
		if err := protocol.Serve(w, r); !errors.Is(err, ErrNotMine) {
			return err
		}
	}
	if reason := whyLive(r.Request); reason != "" {
		return r.PassOn(w, reason)
	}
	return r.ServeFile(w, Want{Item: r.Item(api.KindFile)})
}
