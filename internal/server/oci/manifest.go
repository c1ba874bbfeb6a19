package oci

import (
	"bytes"
	"errors"
	"net/http"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// getManifest ignores Accept: any other bytes than the stored ones would have another digest.
func (h *Handler) getManifest(w http.ResponseWriter, q *request) error {
	tag, d, err := q.manifestName()
	if err != nil {
		return err
	}
	if q.Method == http.MethodHead && q.Header.Get(api.OriginHeader) != "" {
		return errcode.ErrorCodeManifestUnknown.WithMessage("push it")
	}
	if d != "" && q.mayBePush() {
		h.store.ClaimManifest(store.Ref{Repo: q.repo, Digest: d})
	}

	pull := q.pull(tag, d)
	answer, err := h.resolve(q, pull)
	if err != nil {
		return explainMiss(q, errcode.ErrorCodeManifestUnknown, q.describe(tag, d), err)
	}
	h.store.Touch(q.repo, answer.Manifest)
	if q.fromNode() {
		h.cache.Complete(q.cacheQuery(), answer)
	}
	if pull.Named {
		h.noteNamedPull(q, tag, answer)
	}
	h.recordManifest(q, pull, answer)
	writeManifest(w, q.Request, answer.Manifest)
	return nil
}

// noteNamedPull is for the manifest that the user asked for, rather than a part of it.
func (h *Handler) noteNamedPull(q *request, tag string, answer cache.Answer) {
	m := answer.Manifest
	if answer.Source == api.FromNetwork {
		h.log.Infof("fetched %s", q.describe(tag, m.Digest))
	}
	if answer.Source == api.FromCache && tag == "" {
		if err := h.store.KeepPulled(q.repo, m); err != nil {
			h.log.Warnf("prune may remove %s: %v", q.describe("", m.Digest), err)
		}
	}
}

func (h *Handler) recordManifest(q *request, pull record.Request, answer cache.Answer) {
	if !q.isRecorded() {
		return
	}
	served := record.Served{Manifest: answer.Manifest, Source: answer.Source, HiddenPin: answer.HiddenPin}
	if q.Method == http.MethodGet {
		served.Bytes = len(answer.Manifest.Body)
	}
	h.recorder.Manifest(pull, served)
}

func (h *Handler) recordManifestMiss(q *request, pull record.Request, err error) {
	source, counts := missSource(err)
	// A client on the host asks for a name of kreg's own before it pushes it. A node needs it.
	nodeLacks := q.fromNode() && pull.Named && errors.Is(err, store.ErrNotFound) && !imageref.IsUpstream(q.repo)
	if !counts && !nodeLacks {
		return
	}
	h.log.Warnf("%s %s: %v", source, q.describe(pull.Tag, pull.Digest), err)
	if q.isRecorded() {
		h.recorder.Miss(pull, source, upstream.ExplainDown(err).Error())
	}
}

func writeManifest(w http.ResponseWriter, r *http.Request, m *store.Manifest) {
	header := w.Header()
	setContentHeaders(header, m.MediaType, m.Digest, m.Length)
	if len(r.Header["Range"]) > 0 || len(r.Header["If-None-Match"]) > 0 {
		header.Del("Content-Length")
		header.Set("Etag", `"`+string(m.Digest)+`"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(m.Body))
		return
	}
	if r.Method == http.MethodGet {
		_, _ = w.Write(m.Body) // the client has left
	}
}

// setContentHeaders makes one allocation for all values, and does not canonicalise
// the keys: this is the hottest path.
func setContentHeaders(header http.Header, mediaType string, d digest.Digest, length string) {
	values := []string{mediaType, string(d), length}
	header["Content-Type"] = values[0:1:1]
	header[digestHeader] = values[1:2:2]
	header["Content-Length"] = values[2:3:3]
}
