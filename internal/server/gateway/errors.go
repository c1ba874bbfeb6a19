package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/files"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream"
)

var (
	// ErrOffline is a miss that only the real host could have filled.
	ErrOffline = cache.ErrOffline
	// ErrNotStored reports a key under which nothing is stored.
	ErrNotStored = store.ErrNotFound

	errStopping  = errors.New("kreg is stopping")
	errAbandoned = errors.New("its client left before the download had finished, so it was not stored")
	errLongName  = fmt.Errorf("the address or its Accept header is longer than the limit of %d bytes", api.MaxNameLength)
)

// StatusError is an answer of the real host that is not a file. The client gets it as it came.
type StatusError struct {
	// Name is the address that was asked for.
	Name   string
	Status int
	Header http.Header
	Body   []byte
}

// Error leaves out the body, since servers echo credentials.
func (e *StatusError) Error() string {
	return fmt.Sprintf("%s: %d %s", e.Name, e.Status, http.StatusText(e.Status))
}

// Is matches what an [upstream.StatusError] of the same status does.
func (e *StatusError) Is(target error) bool {
	return (&upstream.StatusError{Status: e.Status}).Is(target)
}

// notFound is the same whether the real host has just said so or a pin does.
func notFound(name string) error { return fmt.Errorf("%s: %w", name, upstream.ErrNotFound) }

// liveError is the refusal of something that no recording can replace.
type liveError struct{ name, reason string }

func (e liveError) Error() string {
	return fmt.Sprintf("%s cannot be replayed, since %s, and kreg is offline; "+
		"have the suite do without it, or run it online", e.name, e.reason)
}

func (liveError) Is(target error) bool { return target == ErrOffline }

func (r *Request) explainRefusal(item api.Item) error {
	if _, isPinned := r.Pin(item.Key()); isPinned {
		return fmt.Errorf("%s: %w; it is in kreg.lock, so fetch it with `kreg pull` or `kreg import`", item.Name, ErrOffline)
	}
	if other := api.ForOtherPlatform(r.Pins(), item.Name); other != "" {
		return fmt.Errorf("%s: %w; kreg.lock has only %s, so it was written on another platform: "+
			"run the command online here and then `kreg lock`, which adds to the file", item.Name, ErrOffline, other)
	}
	return fmt.Errorf("%s: %w; run the command once online with `kreg run`, and then `kreg lock`", item.Name, ErrOffline)
}

func (g *Gateway) writeError(w http.ResponseWriter, err error) {
	if answer, ok := errors.AsType[*StatusError](err); ok {
		for _, name := range []string{"Content-Type", "Content-Encoding", "Www-Authenticate", "Retry-After"} {
			w.Header()[name] = answer.Header[name]
		}
		w.WriteHeader(answer.Status)
		_, _ = w.Write(answer.Body) // the client has left
		return
	}
	if store.IsFull(err) {
		writeReason(w, http.StatusInsufficientStorage, g.store.ExplainFull())
		return
	}
	writeReason(w, statusOf(err), err.Error())
}

// statusOf gives a refusal a status that clients do not retry, and that does not send go on to its next proxy.
func statusOf(err error) int {
	switch {
	case errors.Is(err, ErrOffline), errors.Is(err, upstream.ErrPrivate), errors.Is(err, files.ErrTooLarge):
		return http.StatusForbidden
	case errors.Is(err, upstream.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, upstream.ErrDigest):
		return http.StatusConflict
	case errors.Is(err, errLongName):
		return http.StatusRequestURITooLong
	}
	return http.StatusBadGateway
}

func writeReason(w http.ResponseWriter, status int, reason string) {
	w.Header().Set(api.ReasonHeader, strconv.QuoteToASCII("kreg: "+reason))
	http.Error(w, "kreg: "+reason, status)
}
