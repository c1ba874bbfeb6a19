package oci

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/server/store"
)

func (h *Handler) startUpload(w http.ResponseWriter, q *request) error {
	query := q.URL.Query()
	if query.Has("mount") {
		err := h.mount(w, q)
		if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	algo := digest.Canonical
	if query.Get("digest-algorithm") == "sha512" || strings.HasPrefix(query.Get("digest"), "sha512:") {
		algo = digest.SHA512
	}
	h.store.BeginUpload(q.repo)
	s, err := h.uploads.open(q.repo, h.store.NewWriter(algo))
	if err != nil {
		return err
	}
	if query.Has("digest") {
		defer h.uploads.end(s)
		return h.finishUpload(w, q, s)
	}
	h.pause(w, q, s, http.StatusAccepted)
	return nil
}

// mount answers a request for a blob that is stored already, in whichever repository.
func (h *Handler) mount(w http.ResponseWriter, q *request) error {
	query := q.URL.Query()
	ref, err := q.ref(query.Get("mount"))
	if err != nil {
		return err
	}
	// A source that is no name of ours leaves the rest of the store to look in.
	from, _ := canonicalRepository(query.Get("from"))
	if err := h.store.MountBlob(ref, from); err != nil {
		return err
	}
	blobCreated(w, q, ref)
	return nil
}

func (h *Handler) continueUpload(w http.ResponseWriter, q *request) error {
	s, err := h.uploads.take(q.repo, q.reference)
	if err != nil {
		return err
	}
	if err := checkChunk(q, s.writer.Size()); err != nil {
		setUploadHeaders(w, q, s)
		h.uploads.put(s)
		return err
	}
	switch q.Method {
	case http.MethodGet, http.MethodHead:
		h.pause(w, q, s, http.StatusNoContent)
	case http.MethodPatch:
		if err := s.writer.Append(h.body(w, q), nil); err != nil {
			h.uploads.end(s)
			return err
		}
		h.pause(w, q, s, http.StatusAccepted)
	case http.MethodPut:
		defer h.uploads.end(s)
		return h.finishUpload(w, q, s)
	case http.MethodDelete:
		h.uploads.end(s)
		w.WriteHeader(http.StatusNoContent)
	default:
		h.uploads.put(s)
		return errMethod(q)
	}
	return nil
}

func (h *Handler) finishUpload(w http.ResponseWriter, q *request, s *session) error {
	ref, err := q.ref(q.URL.Query().Get("digest"))
	if err != nil {
		return err
	}
	if q.ContentLength != 0 {
		if err := s.writer.Append(h.body(w, q), nil); err != nil {
			return err
		}
	}
	if err := s.writer.Commit(ref, store.Pushed); err != nil {
		return err
	}
	blobCreated(w, q, ref)
	return nil
}

func (h *Handler) pause(w http.ResponseWriter, q *request, s *session, status int) {
	setUploadHeaders(w, q, s)
	h.uploads.put(s)
	w.WriteHeader(status)
}

func setUploadHeaders(w http.ResponseWriter, q *request, s *session) {
	w.Header().Set("Location", q.location("blobs/uploads/"+s.id))
	w.Header().Set("Docker-Upload-UUID", s.id)
	w.Header().Set("Range", "0-"+strconv.FormatInt(max(s.writer.Size()-1, 0), 10))
}

func blobCreated(w http.ResponseWriter, q *request, ref store.Ref) {
	w.Header().Set("Location", q.location("blobs/"+string(ref.Digest)))
	w.Header().Set(digestHeader, string(ref.Digest))
	w.WriteHeader(http.StatusCreated)
}

// checkChunk refuses a chunk that does not continue an upload of size bytes.
func checkChunk(q *request, size int64) error {
	header := q.Header.Get("Content-Range")
	if header == "" {
		return nil
	}
	start, length, ok := parseChunkRange(header)
	switch {
	case !ok:
		return codef(errcode.ErrorCodeRangeInvalid, "Content-Range %.50q is not FIRST-LAST", header)
	case start != size:
		return codef(errcode.ErrorCodeRangeInvalid, "the chunk starts at byte %d, but the upload has %d", start, size)
	case q.ContentLength >= 0 && q.ContentLength != length:
		return codef(errcode.ErrorCodeSizeInvalid,
			"Content-Range covers %d bytes, but Content-Length is %d", length, q.ContentLength)
	}
	return nil
}

// parseChunkRange reads FIRST-LAST, which some clients dress as HTTP's "bytes FIRST-LAST/SIZE".
func parseChunkRange(header string) (start, length int64, ok bool) {
	span, _, _ := strings.Cut(strings.TrimPrefix(header, "bytes "), "/")
	from, to, _ := strings.Cut(span, "-")
	first, firstErr := strconv.ParseUint(from, 10, 62)
	last, lastErr := strconv.ParseInt(to, 10, 62) // an empty chunk ends before it starts
	start = int64(first)
	length = last - start + 1
	return start, length, firstErr == nil && lastErr == nil && length >= 0
}

// body returns q's body, whose reads fail when the client goes silent.
func (h *Handler) body(w http.ResponseWriter, q *request) io.Reader {
	return &watchedBody{body: q.Body, connection: http.NewResponseController(w), idle: h.uploads.idle}
}

type watchedBody struct {
	body       io.Reader
	connection *http.ResponseController
	idle       time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	// A server that has no deadlines leaves them to its owner.
	_ = b.connection.SetReadDeadline(time.Now().Add(b.idle))
	n, err := b.body.Read(p)
	if errors.Is(err, io.EOF) {
		_ = b.connection.SetReadDeadline(time.Time{})
	} else if err != nil {
		err = withStatus(http.StatusBadRequest, errcode.ErrorCodeBlobUploadInvalid, "the upload broke off: %v", err)
	}
	return n, err
}
