package cluster

import (
	"bytes"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/cluster/podwiring"
)

// podsPlan is the part of a [Plan] that concerns pods.
type podsPlan struct {
	// wired says whether the node is to be wired for pods.
	wired bool
	// stale says that its files must be written, and unwire that they must go.
	stale, unwire bool
	// restart says that containerd must start again, to read its base spec.
	restart bool
}

// Pods reports whether the node is wired for pods, and whether its files for that are out of date.
func (p Plan) Pods() (wired, stale bool) { return p.pods.wired, p.pods.stale }

// planPods adds the files for pods to a plan. With a nil choice, the node stays wired for them or not.
func (p *Plan) planPods(have files, want containerd.Wiring, choice *bool) {
	want.Endpoint = p.Endpoint
	desired := podwiring.Files(want)
	names := slices.Sorted(maps.Keys(desired))
	wasWired := slices.ContainsFunc(names, func(name string) bool { return have[name] != nil })
	p.pods.wired = wasWired
	if choice != nil {
		p.pods.wired = *choice
	}
	if !p.pods.wired && wasWired {
		p.pods.unwire = have[podwiring.AgentPath] != nil
		p.pods.restart = true
		p.remove = append(p.remove, names...)
	}
	if !p.pods.wired {
		return
	}
	for name, content := range desired {
		if !bytes.Equal(have[name], content) {
			p.write[name] = content
			p.pods.stale = true
		}
	}
	p.pods.restart = p.write[podwiring.DropInPath] != nil
}
