package projects

import (
	"context"

	"github.com/kreg-dev/kreg/internal/server/record"
)

// Run is what a run adds to the requests that belong to it.
type Run struct {
	// Dir is the folder of the run's project, or api.NoProject.
	Dir     string
	Offline bool
	Tallies []*record.Tally
}

type runKey struct{}

// WithRun makes the request that has the context belong to a run.
func WithRun(ctx context.Context, run Run) context.Context {
	return context.WithValue(ctx, runKey{}, run)
}

// OfRun returns a run's project, with the pins and settings that it has now.
func (s *Set) OfRun(run Run) Project { return s.current.Load().project(run.Dir).within(run) }

func (p Project) within(run Run) Project {
	p.Tallies = run.Tallies
	if run.Offline {
		offline := *p.View
		offline.Network = nil
		p.View = &offline
	}
	return p
}
