package oci

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// manifestName returns the tag or the digest in q's path.
func (q *request) manifestName() (tag string, d digest.Digest, err error) {
	if strings.Contains(q.reference, ":") {
		ref, err := q.ref(q.reference)
		return "", ref.Digest, err
	}
	if err := store.CheckTag(q.reference); err != nil {
		if q.Method == http.MethodPut {
			return "", "", errcode.ErrorCodeManifestInvalid.WithMessage(err.Error())
		}
		return "", "", errcode.ErrorCodeManifestUnknown.WithMessage(err.Error())
	}
	return q.reference, "", nil
}

func (q *request) describe(tag string, d digest.Digest) string {
	return imageref.Ref{Repository: q.repo, Tag: tag, Digest: string(d)}.String()
}

// getManifest ignores Accept: any other bytes than the stored ones would have another digest.
func (h *Handler) getManifest(w http.ResponseWriter, q *request) error {
	tag, d, err := q.manifestName()
	if err != nil {
		return err
	}
	if q.Method == http.MethodHead && q.Header.Get(api.OriginHeader) != "" {
		return errcode.ErrorCodeManifestUnknown.WithMessage("push it")
	}
	var answer cache.Answer
	if tag != "" {
		answer, err = h.cache.Tag(q.Context(), q.cacheQuery(), tag)
	} else {
		if q.mayBePush() {
			h.store.ClaimManifest(store.Ref{Repo: q.repo, Digest: d})
		}
		answer, err = h.cache.Digest(q.Context(), q.cacheQuery(), d)
	}
	pull, recorded := q.pull(tag, d)
	if err != nil {
		if source, counts := missSource(err); counts {
			h.log.Warnf("%s %s: %v", source, q.describe(tag, d), err)
			if recorded {
				h.recorder.Miss(pull, source, err.Error())
			}
		}
		return miss(q, errcode.ErrorCodeManifestUnknown, q.describe(tag, d), err)
	}

	m := answer.Manifest
	h.store.Touch(q.repo, m)
	if q.fromNode() {
		h.cache.Complete(q.cacheQuery(), answer)
	}
	if answer.Source == api.FromNetwork && pull.Named {
		h.log.Infof("fetched %s", q.describe(tag, m.Digest))
	}
	if answer.Source == api.FromCache && pull.Named && tag == "" {
		if err := h.store.KeepPulled(q.repo, m); err != nil {
			h.log.Warnf("prune may remove %s: %v", q.describe("", d), err)
		}
	}
	if recorded {
		sent := len(m.Body)
		if q.Method == http.MethodHead {
			sent = 0
		}
		h.recorder.Manifest(pull, record.Served{Manifest: m, Source: answer.Source, HiddenPin: answer.HiddenPin, Bytes: sent})
	}
	writeManifest(w, q.Request, m)
	return nil
}

func writeManifest(w http.ResponseWriter, r *http.Request, m *store.Manifest) {
	// One allocation for all values, and no canonicalising of keys: this is the hottest path.
	values := []string{m.MediaType, string(m.Digest), m.Length}
	header := w.Header()
	header["Content-Type"], header[digestHeader] = values[0:1:1], values[1:2:2]
	if len(r.Header["Range"]) > 0 || len(r.Header["If-None-Match"]) > 0 {
		header.Set("Etag", `"`+string(m.Digest)+`"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(m.Body))
		return
	}
	header["Content-Length"] = values[2:]
	if r.Method == http.MethodGet {
		_, _ = w.Write(m.Body) // the client has left
	}
}
