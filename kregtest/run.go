package kregtest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/kreg-dev/kreg/internal/hermetic/run"
	"github.com/kreg-dev/kreg/internal/workspace"
)

// RunOptions configure a [Run]. The zero value is online, on the registry of
// `kreg up`, with the pins and settings of the project that the test is in.
type RunOptions struct {
	// Offline refuses what is not stored. Inside `kreg run --offline` it always holds.
	Offline bool
	// Port chooses the registry that `kreg up` runs on that port. The default is
	// kreg.yaml's, or 5001. One that is down is started, which needs Docker or
	// podman, and left running.
	Port int
	// Registry is used instead if it is set.
	Registry *Registry
	// Log receives progress, as t.Output() would. The default is none.
	Log io.Writer
}

// Run records and replays a test's downloads, as `kreg run` does a command's:
// files, charts and git refs are served at their pins, and `kreg lock` pins the rest.
type Run struct {
	// Client downloads through the run.
	Client *http.Client
	// Env has the variables, as NAME=VALUE, that put a program in the run.
	Env []string

	ws      *workspace.Workspace
	session *run.Session
}

// NewRun starts a run that ends with the test, and fails it if anything was refused.
func NewRun(t testing.TB, options RunOptions) *Run {
	t.Helper()
	r, err := StartRun(t.Context(), options)
	if err != nil {
		t.Fatalf("kregtest: %v", err)
	}
	closeAfter(t, r)
	return r
}

// StartRun starts a run that the caller closes.
func StartRun(ctx context.Context, options RunOptions) (*Run, error) {
	wsOptions := workspace.Options{Port: options.Port, Guest: true, Log: newLogger(options.Log)}
	if options.Registry != nil {
		wsOptions.Registry = options.Registry.Host
	}
	ws := workspace.Open(wsOptions)
	session, err := ws.StartRun(ctx, options.Offline)
	if err != nil {
		return nil, errors.Join(err, ws.Close(ctx))
	}
	return &Run{Client: session.Client(), Env: session.Environ(), ws: ws, session: session}, nil
}

// Command is like [exec.CommandContext], for a program in the run.
func (r *Run) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), r.Env...)
	return cmd
}

// Close ends the run. Its error names what was refused offline.
func (r *Run) Close() error {
	if r.session == nil {
		return nil
	}
	ctx := context.Background()
	summary, summaryErr := r.ws.Summarize(ctx, r.session)
	r.session.Close()
	r.session = nil
	closeErr := r.ws.Close(ctx)
	return errors.Join(summaryErr, summary.Refusal(), closeErr)
}
