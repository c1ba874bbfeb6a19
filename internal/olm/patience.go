package olm

import (
	"strings"

	"github.com/kreg-dev/kreg/internal/kube"
)

// patientLooks is about 20 s of looks.
const patientLooks = 80

// patience tells a lasting failure from a stale one. OLM leaves the verdict on
// an earlier catalog or OperatorGroup in a status until its next pass.
type patience struct {
	reason string
	looks  int
}

// judge makes a state hopeless once its reason has lasted.
func (p *patience) judge(state kube.State) kube.State {
	if state.Reason != p.reason {
		*p = patience{reason: state.Reason}
	}
	p.looks++
	state.Hopeless = p.looks > patientLooks
	return state
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
