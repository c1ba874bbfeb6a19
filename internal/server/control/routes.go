package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/jsonlist"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// maxBody has room for tens of thousands of pins.
const maxBody = 8 << 20

// operation answers a request with a value for JSON, or with nil for no content.
type operation func(*http.Request, *Call) (any, error)

// Handler serves /kreg/v1.
func (c *Control) Handler() http.Handler {
	operations := map[string]operation{
		"GET " + api.StatusPath:         read(c.Status),
		"GET " + api.SettingsPath:       read(c.settings),
		"PUT " + api.SettingsPath:       write(c.setSettings),
		"GET " + api.PinsPath:           read(c.pins),
		"PUT " + api.PinsPath:           write(c.setPins),
		"PUT " + api.ProjectPath:        write(c.handOver),
		"GET " + api.ImagesPath:         read(c.Images),
		"POST " + api.NamesPath:         write(c.setNames),
		"POST " + api.RemovalsPath:      exchange(c.remove),
		"POST " + api.PrunePath:         exchange(c.prune),
		"GET " + api.PullsPath:          read(c.pulls),
		"POST " + api.PullsPath:         write(c.addPulls),
		"DELETE " + api.PullsPath:       c.deletePulls,
		"GET " + api.RecordPath:         read(c.record),
		"POST " + api.ResetsPath:        write(c.reset),
		"POST " + api.VerifyPath:        read(c.verify),
		"GET " + api.RunsPath + "/{id}": c.runRecord,

		"POST " + api.RunsPath + "/{id}/claims": c.claimCluster,
	}
	handlers := map[string]func(http.ResponseWriter, *http.Request) error{
		"POST " + api.RunsPath: c.startRun,
		"PUT " + api.FilesPath: c.putFile,
		"GET " + api.CAPath:    c.certificate,
	}
	for pattern, op := range operations {
		handlers[pattern] = func(w http.ResponseWriter, r *http.Request) error { return c.serve(w, r, op) }
	}
	mux := http.NewServeMux()
	for pattern, handle := range handlers {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				c.fail(w, err)
			}
		})
	}
	return mux
}

func (c *Control) serve(w http.ResponseWriter, r *http.Request, op operation) error {
	project, err := c.projects.Of(r)
	if err != nil {
		return invalidf("%w", err)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	call := &Call{Project: project}
	result, err := op(r, call)
	if err != nil {
		return err
	}
	for _, warning := range call.warnings {
		api.AddWarning(w.Header(), warning)
	}
	switch result := result.(type) {
	case nil:
		w.WriteHeader(http.StatusNoContent)
	case record.View:
		w.Header().Set("Content-Type", "application/json")
		_ = result.WriteJSON(w) // the client has left
	case []api.Image:
		w.Header().Set("Content-Type", "application/json")
		_ = jsonlist.Write(w, slices.Values(result)) // the client has left
	default:
		writeJSON(w, http.StatusOK, result)
	}
	return nil
}

func read[Out any](method func(context.Context, *Call) (Out, error)) operation {
	return func(r *http.Request, call *Call) (any, error) { return method(r.Context(), call) }
}

func write[In any](method func(context.Context, *Call, In) error) operation {
	return exchange(func(ctx context.Context, call *Call, in In) (any, error) { return nil, method(ctx, call, in) })
}

func exchange[In, Out any](method func(context.Context, *Call, In) (Out, error)) operation {
	return func(r *http.Request, call *Call) (any, error) {
		in, err := decodeBody[In](r)
		if err != nil {
			return nil, err
		}
		return method(r.Context(), call, in)
	}
}

func decodeBody[T any](r *http.Request) (T, error) {
	// A field that this kreg does not know may be one that limits the damage, such as a dry run.
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	var body T
	err := decoder.Decode(&body)
	if hasType[*http.MaxBytesError](err) {
		tooLarge := fmt.Errorf("the request is larger than the limit of %d MiB", maxBody>>20)
		return body, requestError{http.StatusRequestEntityTooLarge, tooLarge}
	}
	if err != nil {
		return body, invalidf("this kreg does not understand the body of %s %s (%w); "+
			"if it is older than its client, run `kreg up`", r.Method, r.URL.Path, err)
	}
	return body, nil
}

// requestError is an error that blames the request.
type requestError struct {
	status int
	error
}

func invalidf(format string, args ...any) error {
	return requestError{http.StatusBadRequest, fmt.Errorf(format, args...)}
}

func (c *Control) fail(w http.ResponseWriter, err error) {
	message := err.Error()
	if store.IsFull(err) {
		message = c.store.ExplainFull()
	}
	writeJSON(w, statusOf(err), api.Error{Message: message})
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[requestError](err); ok {
		return refused.status
	}
	switch {
	case hasType[projects.InvalidError](err):
		return http.StatusBadRequest
	case hasType[projects.ConflictError](err):
		return http.StatusConflict
	case store.IsFull(err):
		return http.StatusInsufficientStorage
	}
	return http.StatusInternalServerError
}

func hasType[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client has left
}
