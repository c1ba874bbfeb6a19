package oci

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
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
	err = h.sendStored(w, q, ref)
	// A pusher that was told of a blob that only the upstream has would leave it out.
	if errors.Is(err, store.ErrNotFound) && !q.mayBePush() {
		if err = h.sendFetched(w, q, ref); errors.Is(err, cache.ErrStored) {
			err = h.sendStored(w, q, ref)
		}
	}
	if err != nil {
		h.recordBlobMiss(q, ref, err)
		return miss(q, errcode.ErrorCodeBlobUnknown, q.describe("", ref.Digest), err)
	}
	return nil
}

func (h *Handler) sendStored(w http.ResponseWriter, q *request, ref store.Ref) error {
	if q.Method == http.MethodHead {
		blob, err := h.store.ClaimBlob(ref)
		if err == nil {
			values := []string{blobType, string(ref.Digest), strconv.FormatInt(blob.Size, 10)}
			header := w.Header()
			header["Content-Type"], header[digestHeader], header["Content-Length"] = values[0:1:1], values[1:2:2], values[2:]
		}
		return err
	}
	f, err := h.store.OpenBlob(ref)
	if err != nil {
		return err
	}
	defer f.Close()
	setBlobHeaders(w, ref)
	http.ServeContent(&fileSender{ResponseWriter: w, count: h.blobCounter(q, ref, api.FromCache)}, q.Request, "", time.Time{}, f)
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
		// The status is sent. Only a broken connection can tell the client now.
		panic(http.ErrAbortHandler)
	}
	return nil
}

func setBlobHeaders(w http.ResponseWriter, ref store.Ref) {
	w.Header().Set("Content-Type", blobType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set(digestHeader, string(ref.Digest))
	w.Header().Set("Etag", `"`+string(ref.Digest)+`"`)
}

func (h *Handler) blobCounter(q *request, ref store.Ref, source api.Source) func(bytes int64) {
	pull, recorded := q.pull("", ref.Digest)
	return func(bytes int64) {
		if recorded {
			h.recorder.Blob(pull, source, bytes)
		}
	}
}

// recordBlobMiss leaves out HEAD, by which containerd looks again for a manifest that it has missed.
func (h *Handler) recordBlobMiss(q *request, ref store.Ref, err error) {
	source, counts := missSource(err)
	if pull, recorded := q.pull("", ref.Digest); counts && recorded && q.Method == http.MethodGet {
		h.log.Warnf("%s blob %s: %v", source, q.describe("", ref.Digest), err)
		h.recorder.MissBlob(pull, source, fmt.Sprintf("blob %s: %v", ref.Digest, err))
	}
}

// fileSender counts the bytes of a stored blob without losing sendfile.
// They are counted first, so that a client that has them finds them in the record.
type fileSender struct {
	http.ResponseWriter
	count func(bytes int64)
}

func (s *fileSender) ReadFrom(r io.Reader) (int64, error) {
	var promised int64
	if part, ok := r.(*io.LimitedReader); ok {
		if _, isFile := part.R.(*os.File); isFile {
			promised = part.N
		}
	}
	s.count(promised)
	sent, err := io.Copy(s.ResponseWriter, r)
	if sent != promised {
		s.count(sent - promised)
	}
	return sent, err
}

// streamSender passes each piece of a download on as soon as it is there.
type streamSender struct {
	http.ResponseWriter
	count func(bytes int64)
}

func (s *streamSender) ReadFrom(r io.Reader) (int64, error) {
	_ = http.NewResponseController(s.ResponseWriter).Flush() // as in Write
	return io.CopyBuffer(struct{ io.Writer }{s}, r, make([]byte, 256<<10))
}

func (s *streamSender) Write(p []byte) (int, error) {
	s.count(int64(len(p)))
	n, err := s.ResponseWriter.Write(p)
	_ = http.NewResponseController(s.ResponseWriter).Flush() // a writer that cannot flush is only slower
	return n, err
}

func (h *Handler) deleteBlob(w http.ResponseWriter, q *request) error {
	ref, err := q.ref(q.reference)
	if err != nil {
		return err
	}
	if err := h.store.DeleteBlob(ref); err != nil {
		return miss(q, errcode.ErrorCodeBlobUnknown, q.describe("", ref.Digest), err)
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}
