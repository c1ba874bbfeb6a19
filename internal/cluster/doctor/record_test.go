package doctor

import (
	"context"
	"testing"

	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestFailedPullsAreTheLastFindingAndBreakNoLink(t *testing.T) {
	r := newRunningRig(t)
	r.Misses = func(context.Context) ([]report.Miss, error) {
		return []report.Miss{
			{Name: "example.com/app:1", Reason: "404", Hint: "run `kreg load example.com/app:1`"},
			{Name: "quay.io/db:1", Reason: "502 Bad Gateway"},
		}, nil
	}
	got := r.run(Options{})
	last := got.Findings[len(got.Findings)-1]
	expect.Equal(t, "whether it is healthy", got.Healthy, true)
	expect.Equal(t, "the status", last.Status, Warning)
	expect.Contains(t, last.Evidence, "example.com/app:1: run `kreg load", "quay.io/db:1: 502")
}
