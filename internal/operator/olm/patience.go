package olm

import (
	"time"

	"github.com/kreg-dev/kreg/internal/kube"
)

// A failure has lasted after this time, or after the looks that fit into it
// when the cluster answers at once.
const (
	patientTime  = 20 * time.Second
	patientLooks = 80
)

// patience tells a lasting failure from a stale one. OLM leaves the verdict on
// an earlier catalog or OperatorGroup in a status until its next pass.
type patience struct {
	reason      string
	first, last time.Time
	looks       int
}

// judge makes a state hopeless once its reason has lasted.
func (p *patience) judge(state kube.State) kube.State {
	now := time.Now()
	if state.Reason != p.reason || now.Sub(p.last) > patientTime {
		*p = patience{reason: state.Reason, first: now}
	}
	p.last = now
	p.looks++
	state.Hopeless = p.looks > patientLooks || now.Sub(p.first) > patientTime
	return state
}
