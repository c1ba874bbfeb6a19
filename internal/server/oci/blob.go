package oci

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/store"
)

const blobType = "application/octet-stream"

func (h *Handler) getBlob(w http.ResponseWriter, q *request) error {
	ref, err := q.ref(q.reference)
	if err != nil {
		return err
	}
	if err := h.sendBlob(w, q, ref); err != nil {
		h.recordBlobMiss(q, ref, err)
		return explainMiss(q, errcode.ErrorCodeBlobUnknown, q.describe("", ref.Digest), err)
	}
	return nil
}

func (h *Handler) sendBlob(w http.ResponseWriter, q *request, ref store.Ref) error {
	for {
		storedErr := h.sendStored(w, q, ref)
		// A pusher that was told of a blob that only the upstream has would leave it out.
		if !errors.Is(storedErr, store.ErrNotFound) || q.mayBePush() {
			return storedErr
		}
		err := h.sendFetched(w, q, ref)
		if errors.Is(err, store.ErrNotFound) {
			return storedErr // which says if it was damaged
		}
		if !errors.Is(err, cache.ErrStored) {
			return err
		}
		if err := q.Context().Err(); err != nil {
			return err
		}
	}
}

func (h *Handler) sendStored(w http.ResponseWriter, q *request, ref store.Ref) error {
	if q.Method == http.MethodHead {
		return h.sendBlobHead(w, ref)
	}
	blob, err := h.store.OpenBlob(ref)
	if err != nil {
		return err
	}
	defer blob.Close()
	setBlobHeaders(w, ref)
	sender := &fileSender{ResponseWriter: w, blob: blob, count: h.blobCounter(q, ref, api.FromCache)}
	http.ServeContent(sender, q.Request, "", time.Time{}, blob.File)
	if sender.checkErr != nil {
		abort()
	}
	return nil
}

func (h *Handler) sendBlobHead(w http.ResponseWriter, ref store.Ref) error {
	blob, err := h.store.ClaimBlob(ref)
	if err != nil {
		return err
	}
	setContentHeaders(w.Header(), blobType, ref.Digest, strconv.FormatInt(blob.Size, 10))
	return nil
}

func (h *Handler) sendFetched(w http.ResponseWriter, q *request, ref store.Ref) error {
	stream, err := h.cache.Fetch(q.Context(), q.cacheQuery(), ref.Digest)
	if err != nil {
		return err
	}
	setBlobHeaders(w, ref)
	sender := &streamSender{ResponseWriter: w, count: h.blobCounter(q, ref, api.FromNetwork)}
	sender.count(0)
	if stream.Size >= 0 {
		http.ServeContent(sender, q.Request, "", time.Time{}, stream)
	} else if q.Method == http.MethodGet {
		_, _ = sender.ReadFrom(stream) // stream.Err tells a failed download from a client that left
	}
	if err := stream.Err(); err != nil {
		h.recordBlobMiss(q, ref, err)
		abort()
	}
	return nil
}

// abort breaks the connection, which is all that can tell a client of a failure once the status is sent.
func abort() { panic(http.ErrAbortHandler) }

func setBlobHeaders(w http.ResponseWriter, ref store.Ref) {
	w.Header().Set("Content-Type", blobType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set(digestHeader, string(ref.Digest))
	w.Header().Set("Etag", `"`+string(ref.Digest)+`"`)
}

func (h *Handler) blobCounter(q *request, ref store.Ref, source api.Source) func(bytes int64) {
	if !q.isRecorded() {
		return func(int64) {}
	}
	pull := q.pull("", ref.Digest)
	return func(bytes int64) { h.recorder.Blob(pull, source, bytes) }
}

// recordBlobMiss leaves out HEAD, by which containerd looks again for a manifest that it has missed.
func (h *Handler) recordBlobMiss(q *request, ref store.Ref, err error) {
	source, counts := missSource(err)
	if !counts || !q.isRecorded() || q.Method != http.MethodGet {
		return
	}
	h.log.Warnf("%s blob %s: %v", source, q.describe("", ref.Digest), err)
	h.recorder.MissBlob(q.pull("", ref.Digest), source, fmt.Sprintf("blob %s: %v", ref.Digest, err))
}

func (h *Handler) deleteBlob(w http.ResponseWriter, q *request) error {
	ref, err := q.ref(q.reference)
	if err != nil {
		return err
	}
	if err := h.store.DeleteBlob(ref); err != nil {
		return explainMiss(q, errcode.ErrorCodeBlobUnknown, q.describe("", ref.Digest), err)
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}
