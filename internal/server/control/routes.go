package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// maxBody has room for tens of thousands of pins.
const maxBody = 8 << 20

// operation answers a request with a value for JSON, or with nil for no content.
type operation func(*http.Request) (any, error)

// Handler serves /kreg/v1.
func (c *Control) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, op := range map[string]operation{
		"GET " + api.StatusPath:    read(c.Status),
		"GET " + api.SettingsPath:  read(c.Settings),
		"PUT " + api.SettingsPath:  write(c.SetSettings),
		"GET " + api.PinsPath:      read(c.Pins),
		"PUT " + api.PinsPath:      write(c.SetPins),
		"GET " + api.ImagesPath:    read(c.Images),
		"POST " + api.NamesPath:    write(c.SetNames),
		"POST " + api.RemovalsPath: exchange(c.Remove),
		"POST " + api.PrunePath:    exchange(c.Prune),
		"GET " + api.PullsPath:     read(c.Pulls),
		"POST " + api.PullsPath:    write(c.AddPulls),
		"DELETE " + api.PullsPath:  func(*http.Request) (any, error) { return nil, c.record.Reset() },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			result, err := op(r)
			c.respond(w, result, err)
		})
	}
	return mux
}

func read[Out any](method func(context.Context) (Out, error)) operation {
	return func(r *http.Request) (any, error) { return method(r.Context()) }
}

func write[In any](method func(context.Context, In) error) operation {
	return exchange(func(ctx context.Context, in In) (any, error) { return nil, method(ctx, in) })
}

func exchange[In, Out any](method func(context.Context, In) (Out, error)) operation {
	return func(r *http.Request) (any, error) {
		// A field that this kreg does not know may be one that limits the damage, such as a dry run.
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		var in In
		err := decoder.Decode(&in)
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return nil, refusal{http.StatusRequestEntityTooLarge, fmt.Errorf("the request is larger than the limit of %d MiB", maxBody>>20)}
		}
		if err != nil {
			return nil, invalidf("this kreg does not understand the body of %s %s (%w); if it is older than its client, run `kreg up`", r.Method, r.URL.Path, err)
		}
		return method(r.Context(), in)
	}
}

func (c *Control) respond(w http.ResponseWriter, result any, err error) {
	status := http.StatusOK
	switch refused, isRefusal := errors.AsType[refusal](err); {
	case isRefusal:
		status, result = refused.status, api.Error{Message: err.Error()}
	case store.IsFull(err):
		status, result = http.StatusInsufficientStorage, api.Error{Message: c.store.ExplainFull()}
	case err != nil:
		status, result = http.StatusInternalServerError, api.Error{Message: err.Error()}
	case result == nil:
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result) // the client has left
}
