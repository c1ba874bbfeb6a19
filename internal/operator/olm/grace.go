package olm

import (
	"time"

	"github.com/kreg-dev/kreg/internal/kube"
)

// The grace period ends after this time, or after the polls that fit into it
// when the cluster answers at once.
const (
	graceTime  = 20 * time.Second
	gracePolls = 80
)

// gracePeriod tells a lasting failure from a stale one. OLM leaves the verdict
// on an earlier catalog or OperatorGroup in a status until its next pass.
type gracePeriod struct {
	reason      string
	first, last time.Time
	polls       int
}

// observe marks a failure as permanent once its reason has outlasted the period.
func (g *gracePeriod) observe(state kube.State) kube.State {
	now := time.Now()
	if state.Reason != g.reason || now.Sub(g.last) > graceTime {
		*g = gracePeriod{reason: state.Reason, first: now}
	}
	g.last = now
	g.polls++
	state.Permanent = g.polls > gracePolls || now.Sub(g.first) > graceTime
	return state
}
