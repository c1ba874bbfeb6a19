package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/distribution/distribution/v3/registry/api/errcode"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// statusError is an error of the specification with another status than its usual one.
type statusError struct {
	status int
	body   errcode.Error
}

func (e statusError) Error() string { return e.body.Message }

func withStatus(status int, code errcode.ErrorCode, format string, args ...any) statusError {
	return statusError{status: status, body: code.WithMessage(fmt.Sprintf(format, args...))}
}

// codef is an error of the specification with its usual status.
func codef(code errcode.ErrorCode, format string, args ...any) error {
	return code.WithMessage(fmt.Sprintf(format, args...))
}

func errRoute() error {
	return withStatus(http.StatusNotFound, errcode.ErrorCodeUnsupported, "the OCI distribution API has no such route")
}

func errMethod(q *request) error {
	return errcode.ErrorCodeUnsupported.WithMessage("this route does not take " + q.Method)
}

func (h *Handler) fail(w http.ResponseWriter, r *http.Request, err error) {
	failure := h.classify(err)
	isOurs := failure.status == http.StatusInternalServerError || failure.status == http.StatusInsufficientStorage
	if isOurs && r.Context().Err() == nil {
		h.log.Errorf("%s %s: %v", r.Method, r.URL.EscapedPath(), failure)
	}
	if r.Method == http.MethodHead {
		w.Header().Set(api.ReasonHeader, strconv.QuoteToASCII(failure.Error()))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(failure.status)
	_ = json.NewEncoder(w).Encode(errcode.Errors{failure.body}) // the client has left
}

func (h *Handler) classify(err error) statusError {
	if failure, ok := errors.AsType[statusError](err); ok {
		return failure
	}
	if store.IsFull(err) {
		return withStatus(http.StatusInsufficientStorage, errcode.ErrorCodeUnknown, "%s", h.store.ExplainFull())
	}
	body, ok := errors.AsType[errcode.Error](err)
	if !ok {
		body = codeOf(err).WithMessage(err.Error())
	}
	return statusError{status: body.Code.Descriptor().HTTPStatusCode, body: body}
}

func codeOf(err error) errcode.ErrorCode {
	switch {
	case errors.Is(err, store.ErrDigestMismatch):
		return errcode.ErrorCodeDigestInvalid
	case errors.Is(err, store.ErrMissingBlob):
		return errcode.ErrorCodeManifestBlobUnknown
	case errors.Is(err, image.ErrInvalidManifest):
		return errcode.ErrorCodeManifestInvalid
	}
	return errcode.ErrorCodeUnknown
}

// explainMiss says why name could not be read. unknown is the code of a 404.
func explainMiss(q *request, unknown errcode.ErrorCode, name string, err error) error {
	message := fmt.Sprintf("%s: %v", name, err)
	switch {
	case errors.Is(err, cache.ErrOffline) && len(q.project.Tallies) > 0:
		return unknown.WithMessage(message + "; fetch it with `kreg pull`, or run the command once online with `kreg run`")
	case errors.Is(err, cache.ErrOffline):
		return unknown.WithMessage(message + "; fetch it with `kreg pull`, or go online with `kreg up --online`")
	case errors.Is(err, store.ErrNotFound), errors.Is(err, errMissing):
		return unknown.WithMessage(message)
	case !cache.IsUpstreamError(err):
		return err
	// Passing a 401 on would send the client to log in to kreg.
	case errors.Is(err, upstream.ErrNotFound), errors.Is(err, upstream.ErrDenied), q.mayBePush():
		return unknown.WithMessage(message)
	case errors.Is(err, upstream.ErrPrivate):
		return errcode.ErrorCodeDenied.WithMessage(message)
	case errors.Is(err, upstream.ErrRateLimited):
		return errcode.ErrorCodeTooManyRequests.WithMessage(message)
	}
	return withStatus(http.StatusBadGateway, errcode.ErrorCodeUnavailable, "%s: %v", name, upstream.ExplainDown(err))
}

// missSource says how the record counts a miss, if it does.
func missSource(err error) (api.Source, bool) {
	if errors.Is(err, cache.ErrOffline) {
		return api.Refused, true
	}
	return api.Failed, cache.IsUpstreamError(err) || store.IsFull(err)
}

func writeJSON[T any](w http.ResponseWriter, mediaType string, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // the client has left
	return nil
}
