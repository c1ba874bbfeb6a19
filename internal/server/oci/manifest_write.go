package oci

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/store"
)

func (h *Handler) putManifest(w http.ResponseWriter, q *request) error {
	tag, want, err := q.manifestName()
	if err != nil {
		return err
	}
	name, err := q.nameToStore(tag, want)
	if err != nil {
		return err
	}
	m, err := h.readManifest(w, q, want)
	if err != nil {
		return err
	}
	name.Digest = m.Digest
	var before store.Tag
	if tag != "" {
		before, err = h.store.Tag(q.repo, tag)
		if err != nil {
			return err
		}
	}
	if err := h.store.PutManifest(q.Context(), name, m); err != nil {
		return err
	}

	if q.isRecorded() {
		previous, _ := q.project.Stored(q.repo, tag, before)
		h.recorder.Pushed(q.pull(tag, want), previous)
	}
	if tag != "" {
		h.log.Infof("stored %s", q.describe(tag, m.Digest))
	}
	if warning := projects.ReplacementWarning(before, name); warning != "" {
		h.log.Warn(warning)
		api.AddWarning(w.Header(), warning)
	}
	if m.Subject != "" {
		w.Header().Set("OCI-Subject", string(m.Subject))
	}
	w.Header().Set(digestHeader, string(m.Digest))
	w.Header().Set("Location", q.location("manifests/"+string(m.Digest)))
	w.WriteHeader(http.StatusCreated)
	return nil
}

// nameToStore says as what a manifest that is pushed by tag or by digest is kept.
func (q *request) nameToStore(tag string, d digest.Digest) (store.Name, error) {
	origin, err := q.origin()
	if err != nil {
		return store.Name{}, err
	}
	name := store.Name{Repo: q.repo, Tag: tag, Origin: origin}
	switch {
	case origin == store.Pushed:
		name.Owner = q.project.Folder()
	case q.project.Pins.Digest(q.repo, string(d)) != "":
		name.Origin = store.Pinned // so that it goes when its pin does
	default:
		name.Mirror = q.project.Mirrors.Own(q.repo)
	}
	return name, nil
}

func (q *request) origin() (store.Origin, error) {
	value := api.Origin(q.Header.Get(api.OriginHeader))
	switch {
	case value == "" || value == api.Pushed:
		return store.Pushed, nil
	case value == api.Cached && imageref.IsUpstream(q.repo):
		return store.Cached, nil
	}
	return 0, withStatus(http.StatusBadRequest, errcode.ErrorCodeUnsupported,
		"%s cannot be %q for %s; it is pushed, or cached under an upstream's name", api.OriginHeader, value, q.repo)
}

// readManifest reads q's body, which must have the digest want unless that is empty.
func (h *Handler) readManifest(w http.ResponseWriter, q *request, want digest.Digest) (*store.Manifest, error) {
	tooLarge := withStatus(http.StatusRequestEntityTooLarge, errcode.ErrorCodeManifestInvalid,
		"the manifest is larger than the limit of %d MiB", store.MaxManifestSize>>20)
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
	sent, _, _ := mime.ParseMediaType(q.Header.Get("Content-Type"))
	if strings.HasPrefix(sent, "application/vnd.") && sent != m.MediaType {
		return nil, fmt.Errorf("%w: it was sent as %s but is %s", image.ErrInvalidManifest, sent, m.MediaType)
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
	if err != nil {
		return explainMiss(q, errcode.ErrorCodeManifestUnknown, q.describe(tag, d), err)
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}
