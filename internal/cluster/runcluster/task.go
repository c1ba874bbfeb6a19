package runcluster

import (
	"context"
	"time"
)

// taskTimeout bounds the wait for a node or an API server that does not answer.
const taskTimeout = 3 * time.Minute

// task is work on a new cluster that is done beside kind's own, and so costs no time.
type task struct {
	do func(context.Context) error
	// required says that the run does not cover the cluster without it.
	required bool
	// firstTry gives one result.
	firstTry chan error
}

// begin starts a task of a cluster. The caller holds c.mu.
func (s *Set) begin(c *member, required bool, do func(context.Context) error) {
	t := task{do: do, required: required, firstTry: make(chan error, 1)}
	c.tasks = append(c.tasks, t)
	s.working.Go(func() { t.firstTry <- t.try(s.open) })
}

func (t task) try(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	return t.do(ctx)
}

// finish waits for the task. It tries once more if the node, which was busy starting, failed it.
func (t task) finish(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-t.firstTry:
		if err == nil {
			return nil
		}
	}
	return t.try(ctx)
}
