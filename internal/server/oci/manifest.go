package oci

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/server/cache"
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
				h.record.Miss(pull, source, err.Error())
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
		h.record.Manifest(pull, m, answer.Source, answer.HiddenPin, sent)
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

func (h *Handler) putManifest(w http.ResponseWriter, q *request) error {
	tag, want, err := q.manifestName()
	if err != nil {
		return err
	}
	origin, err := q.origin()
	if err != nil {
		return err
	}
	m, err := h.readManifest(w, q, want)
	if err != nil {
		return err
	}
	var tags []string
	var before store.Tag
	if tag != "" {
		tags = []string{tag}
		if before, err = h.store.Tag(q.repo, tag); err != nil {
			return err
		}
	}
	if err := h.store.PutManifest(q.Context(), q.repo, m, origin, tags...); err != nil {
		return err
	}
	if pull, recorded := q.pull(tag, want); recorded {
		h.record.Pushed(pull, cmp.Or(before.Pushed, h.cache.Pin(q.repo, tag), before.Cached))
	}
	if tag != "" {
		h.log.Infof("stored %s", q.describe(tag, m.Digest))
	}

	if m.Subject != "" {
		w.Header().Set("OCI-Subject", string(m.Subject))
	}
	w.Header().Set(digestHeader, string(m.Digest))
	w.Header().Set("Location", q.location("manifests/"+string(m.Digest)))
	w.WriteHeader(http.StatusCreated)
	return nil
}

func (q *request) origin() (store.Origin, error) {
	value := api.Origin(q.Header.Get(api.OriginHeader))
	_, _, upstream := imageref.SplitRepository(q.repo)
	switch {
	case value == "" || value == api.Pushed:
		return store.Pushed, nil
	case value == api.Cached && upstream:
		return store.Cached, nil
	}
	return 0, statusError{http.StatusBadRequest, errcode.ErrorCodeUnsupported.WithMessage(
		fmt.Sprintf("%s cannot be %q for %s; it is pushed, or cached under an upstream's name", api.OriginHeader, value, q.repo))}
}

// readManifest reads q's body, which must have the digest want unless that is empty.
func (h *Handler) readManifest(w http.ResponseWriter, q *request, want digest.Digest) (*store.Manifest, error) {
	tooLarge := statusError{http.StatusRequestEntityTooLarge, errcode.ErrorCodeManifestInvalid.WithMessage(
		fmt.Sprintf("the manifest is larger than the limit of %d MiB", store.MaxManifestSize>>20))}
	if q.ContentLength > store.MaxManifestSize {
		return nil, tooLarge
	}
	body, err := io.ReadAll(io.LimitReader(h.body(w, q), store.MaxManifestSize+1))
	if err != nil {
		return nil, err
	}
	if len(body) > store.MaxManifestSize {
		return nil, tooLarge
	}
	algo := digest.Canonical
	if want != "" {
		algo = want.Algorithm()
	}
	m, err := store.ParseManifest(body, algo)
	if err != nil {
		return nil, err
	}
	if want != "" && m.Digest != want {
		return nil, fmt.Errorf("%w: the manifest sent as %s is %s", store.ErrDigestMismatch, want, m.Digest)
	}
	if sent, _, _ := mime.ParseMediaType(q.Header.Get("Content-Type")); strings.HasPrefix(sent, "application/vnd.") && sent != m.MediaType {
		return nil, fmt.Errorf("%w: it was sent as %s but is %s", store.ErrInvalidManifest, sent, m.MediaType)
	}
	return m, nil
}

func (h *Handler) deleteManifest(w http.ResponseWriter, q *request) error {
	tag, d, err := q.manifestName()
	if err != nil {
		return err
	}
	if tag != "" {
		_, err = h.store.Untag(q.repo, tag)
	} else {
		_, err = h.store.DeleteManifest(store.Ref{Repo: q.repo, Digest: d})
	}
	if errors.Is(err, store.ErrNotFound) {
		return miss(q, errcode.ErrorCodeManifestUnknown, q.describe(tag, d), err)
	}
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}
