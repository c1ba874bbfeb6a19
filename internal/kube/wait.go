package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// State is what one poll of something showed.
type State struct {
	Ready bool
	// Reason says, in one line, why it is not ready.
	Reason string
	// Permanent is set when more waiting will not help.
	Permanent bool
	// Suspects are the objects whose conditions, events and logs explain Reason.
	Suspects []Ref
}

// WaitError is a wait that was given up, with its evidence.
type WaitError struct {
	What      string
	State     State
	Waited    time.Duration
	Diagnosis string // indented lines; may be empty
}

func (e *WaitError) Error() string {
	verdict := "timed out after " + e.Waited.Round(time.Second).String() + " waiting for"
	if e.State.Permanent {
		verdict = "gave up on"
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s: %s\n%s", verdict, e.What, e.State.Reason, e.Diagnosis))
}

// permanentPolls is how many polls in a row must show a permanent failure.
// Controllers act on stale caches, so a single one may show something that is already fixed.
const permanentPolls = 12

// diagnosisTimeout bounds the search for evidence, which starts once the wait's own time is up.
const diagnosisTimeout = 20 * time.Second

// Until calls poll until its state is ready. When ctx's deadline passes, or a
// failure stays permanent, it returns a *WaitError with the diagnosis of the
// suspects. An error from poll counts as a reason to go on waiting.
func (c *Client) Until(ctx context.Context, what string, poll func(context.Context) (State, error)) error {
	start := time.Now()
	last := State{Reason: "no answer came in time"}
	permanent := 0
	for permanent < permanentPolls && ctx.Err() == nil {
		state, err := poll(ctx)
		if err == nil && state.Ready {
			return nil
		}
		if expired(ctx) {
			<-ctx.Done()
			break // The poll was cut short, so the one before it says more.
		}
		if err != nil {
			denied := apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
			state = State{Reason: err.Error(), Permanent: denied}
		}
		if state.Reason != last.Reason && c.opts.Waiting != nil {
			c.opts.Waiting(what, state.Reason)
		}
		last = state
		if state.Permanent {
			permanent++
		} else {
			permanent = 0
		}
		select {
		case <-ctx.Done():
		case <-time.After(c.opts.Interval):
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
	}
	failure := &WaitError{What: what, State: last, Waited: time.Since(start)}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnosisTimeout)
	defer cancel()
	failure.Diagnosis = c.Diagnose(ctx, last.Suspects...)
	return failure
}

// expired also covers the instant after the deadline, when a request has
// failed on it but the context's own timer has not yet fired.
func expired(ctx context.Context) bool {
	if ctx.Err() != nil {
		return true
	}
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}

// Wait waits until every workload among refs has rolled out, every CRD is
// established and every webhook answers. It skips other kinds, so refs can be
// all that was applied. The errors are those of Until.
func (c *Client) Wait(ctx context.Context, refs ...Ref) error {
	var pending []Ref
	for _, ref := range refs {
		if c.inspector(ref) != nil {
			pending = append(pending, ref)
		}
	}
	var blamed Ref
	err := c.Until(ctx, "the rollout", func(ctx context.Context) (State, error) {
		ref, state, err := c.worst(ctx, pending)
		if !expired(ctx) {
			blamed = ref
		}
		return state, err
	})
	if failure, ok := errors.AsType[*WaitError](err); ok && blamed.Name != "" {
		failure.What = blamed.String()
	}
	return err
}

// worst finds the unready object that best explains the others. A permanent failure
// comes first, then a workload, since a webhook is down whenever its pod is.
func (c *Client) worst(ctx context.Context, refs []Ref) (Ref, State, error) {
	var blamed Ref
	worst := State{Ready: true}
	for _, ref := range refs {
		state, err := c.Inspect(ctx, ref)
		if err != nil {
			return ref, State{}, err
		}
		if state.Permanent {
			return ref, state, nil
		}
		explainsMore := worst.Ready || (IsWorkload(ref) && !IsWorkload(blamed))
		if !state.Ready && explainsMore {
			blamed = ref
			worst = state
		}
	}
	return blamed, worst, nil
}

// WaitGone waits until none of refs exists, and names the finalizers that hold one.
func (c *Client) WaitGone(ctx context.Context, refs ...Ref) error {
	for _, ref := range refs {
		poll := func(ctx context.Context) (State, error) { return c.inspectDeletion(ctx, ref) }
		if err := c.Until(ctx, "the deletion of "+ref.String(), poll); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) inspectDeletion(ctx context.Context, ref Ref) (State, error) {
	obj, err := c.Get(ctx, ref)
	if IsAbsent(err) {
		return State{Ready: true}, nil
	}
	if err != nil {
		return State{}, err
	}
	state := State{Reason: "it still exists", Suspects: []Ref{ref}}
	if finalizers := obj.GetFinalizers(); len(finalizers) > 0 {
		state.Reason = "it is held by the finalizer " + strings.Join(finalizers, ", ")
	}
	return state, nil
}
