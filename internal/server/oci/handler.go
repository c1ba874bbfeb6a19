// Package oci serves the OCI distribution API, version 1.1, from the store and the cache.
package oci

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const digestHeader = "Docker-Content-Digest"

// Handler serves the paths under /v2.
type Handler struct {
	store    *store.Store
	cache    *cache.Cache
	recorder *record.Recorder
	projects *projects.Set
	log      logrus.FieldLogger
	uploads  *sessions
}

// Options are the parts of the daemon that a Handler serves from.
type Options struct {
	Store    *store.Store
	Cache    *cache.Cache
	Recorder *record.Recorder
	Projects *projects.Set
	Log      logrus.FieldLogger
	// UploadIdle is how long an upload may be silent. The default is five minutes.
	UploadIdle time.Duration
}

// New returns a handler with no upload in progress.
func New(opts Options) *Handler {
	return &Handler{
		store:    opts.Store,
		cache:    opts.Cache,
		recorder: opts.Recorder,
		projects: opts.Projects,
		log:      opts.Log,
		uploads:  newSessions(cmp.Or(opts.UploadIdle, 5*time.Minute)),
	}
}

// Drain returns once the pushes in progress have had the time to finish. A push
// is a chain of requests, which closing the listener would break between two links.
func (h *Handler) Drain(ctx context.Context) {
	const gap = 250 * time.Millisecond
	for ctx.Err() == nil && !h.uploads.quietFor(gap) {
		time.Sleep(gap / 10)
	}
}

// Close discards the uploads in progress.
func (h *Handler) Close() { h.uploads.close() }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.serve(w, r); err != nil {
		h.fail(w, r, err)
	}
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) error {
	path := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/v2"), "/")
	switch {
	case path == "" && isRead(r):
		return ping(w)
	case path == "_catalog" && isRead(r):
		return h.getCatalog(w, r)
	}

	q, err := h.newRequest(r, path)
	if err != nil {
		return err
	}
	err = h.dispatch(w, &q)
	if err != nil && !isRead(r) && store.IsFull(err) {
		// Or what the push has sent so far would keep the disk full, whatever the user prunes.
		h.uploads.abandon(q.repo, h.classify(err))
		h.store.AbandonPush(q.repo)
	}
	return err
}

func ping(w http.ResponseWriter) error {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	return writeJSON(w, "application/json", struct{}{})
}

// ServeAs answers a project's read as the registry at host would.
func (h *Handler) ServeAs(w http.ResponseWriter, r *http.Request, project projects.Project, host string) {
	if err := h.serveAs(w, r, project, host); err != nil {
		h.fail(w, r, err)
	}
}

func (h *Handler) serveAs(w http.ResponseWriter, r *http.Request, project projects.Project, host string) error {
	path := strings.TrimPrefix(r.URL.Path, "/v2/")
	if path == "" {
		return ping(w)
	}
	found, ok := parseRoute(path)
	if !ok || found.resource == uploads {
		return errRoute()
	}
	repo, err := upstreamRepository(host, found.name)
	if err != nil {
		return err
	}
	return h.dispatch(w, &request{Request: r, route: found, project: project, repo: repo, proxied: true})
}

func (h *Handler) dispatch(w http.ResponseWriter, q *request) error {
	read := isRead(q.Request)
	switch {
	case q.resource == manifests && read:
		return h.getManifest(w, q)
	case q.resource == manifests && q.Method == http.MethodPut:
		return h.putManifest(w, q)
	case q.resource == manifests && q.Method == http.MethodDelete:
		return h.deleteManifest(w, q)
	case q.resource == blobs && read:
		return h.getBlob(w, q)
	case q.resource == blobs && q.Method == http.MethodDelete:
		return h.deleteBlob(w, q)
	case q.resource == uploads && q.reference == "" && q.Method == http.MethodPost:
		return h.startUpload(w, q)
	case q.resource == uploads && q.reference != "":
		return h.continueUpload(w, q)
	case q.resource == referrers && read:
		return h.getReferrers(w, q)
	case q.resource == tags && read:
		return h.getTags(w, q)
	}
	return errMethod(q)
}
