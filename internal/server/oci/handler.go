// Package oci serves the OCI distribution API, version 1.1, from the store and the cache.
package oci

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"
	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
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

// request is an http.Request for one repository.
type request struct {
	*http.Request
	route
	project projects.Project
	repo    string
	// ns is the registry that containerd would have asked.
	ns string
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.serve(w, r); err != nil {
		h.fail(w, r, err)
	}
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) (err error) {
	path := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/v2"), "/")
	switch {
	case path == "" && isRead(r):
		w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
		return writeJSON(w, "application/json", struct{}{})
	case path == "_catalog" && isRead(r):
		return h.getCatalog(w, r)
	}

	q := &request{Request: r, ns: namespace(r.URL)}
	var ok bool
	if q.route, ok = parseRoute(path); !ok {
		return statusError{http.StatusNotFound, errcode.ErrorCodeUnsupported.WithMessage("the OCI distribution API has no such route")}
	}
	if q.repo, err = repository(r, q.name, q.ns); err != nil {
		return err
	}
	q.project, err = h.projects.Of(r)
	if err != nil {
		return statusError{http.StatusBadRequest, errcode.ErrorCodeUnsupported.WithMessage(err.Error())}
	}
	return h.dispatch(w, q)
}

func (h *Handler) dispatch(w http.ResponseWriter, q *request) error {
	switch read := isRead(q.Request); {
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

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (q *request) cacheQuery() cache.Query {
	storedOnly := strings.Contains(q.Header.Get("Cache-Control"), "only-if-cached")
	return cache.Query{View: q.project.View, Repo: q.repo, StoredOnly: storedOnly}
}

// ref parses text as a digest in q's repository.
func (q *request) ref(text string) (store.Ref, error) {
	d, err := store.ParseDigest(text)
	if err != nil {
		return store.Ref{}, errcode.ErrorCodeDigestInvalid.WithMessage(err.Error())
	}
	return store.Ref{Repo: q.repo, Digest: d}, nil
}

// location returns the path of another resource of q's repository.
func (q *request) location(resource string) string {
	if q.ns != "" {
		resource += "?ns=" + url.QueryEscape(q.ns)
	}
	return "/v2/" + q.name + "/" + resource
}

// mayBePush reports whether q could be a client asking what it has to upload.
// Such a client gives up on any answer but yes and no. Nodes only pull.
func (q *request) mayBePush() bool {
	return q.Method == http.MethodHead && !q.fromNode()
}

// fromNode reports whether q comes from a container runtime that uses kreg as a mirror.
func (q *request) fromNode() bool { return q.ns != "" || q.Header.Get(api.ClusterHeader) != "" }

// pull describes q for the record, and reports whether it belongs there.
func (q *request) pull(tag string, d digest.Digest) (record.Request, bool) {
	return record.Request{
		Project: q.project.Dir,
		Cluster: q.Header.Get(api.ClusterHeader),
		Repo:    q.repo,
		Tag:     tag,
		Digest:  d,
		// containerd resolves the name that it was given by HEAD, and fetches what that leads to by GET.
		Named: tag != "" || q.Method == http.MethodHead && q.fromNode(),
	}, q.Header.Get(api.RecordHeader) != "false" && q.repo != api.ProbeRepository
}
