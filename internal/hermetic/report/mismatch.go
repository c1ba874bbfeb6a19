package report

import (
	"fmt"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Mismatches names the tags that were served with another digest than lock has, as
// when it has changed since. One does not count once its cluster has pulled the pin,
// or for the host once anyone has: the tests have then been run again.
func Mismatches(lock *lockfile.File, pulls []api.Pull) []Problem {
	pins := map[string]string{}
	for _, ref := range lock.Refs() {
		if ref.Tag != "" {
			pins[lockfile.Key(ref)] = ref.Digest
		}
	}

	type asker struct{ name, cluster string }
	gotPin := map[asker]time.Time{}
	var stale []api.Pull
	for _, pull := range pulls {
		pin, pinned := pins[pull.Name]
		if !pinned || !servedFromUpstream(pull) {
			continue
		}
		if pull.Digest != pin {
			stale = append(stale, pull)
			continue
		}
		for _, who := range []asker{{pull.Name, pull.Cluster}, {pull.Name, ""}} {
			if pull.Last.After(gotPin[who]) {
				gotPin[who] = pull.Last
			}
		}
	}

	var problems []Problem
	named := map[string]bool{}
	for _, pull := range stale {
		if named[pull.Name] || gotPin[asker{pull.Name, pull.Cluster}].After(pull.Last) {
			continue
		}
		named[pull.Name] = true
		message := fmt.Sprintf("was served as %s, but kreg.lock now pins %s; run the tests again",
			pull.Digest, pins[pull.Name])
		problems = append(problems, Problem{Name: pull.Name, Source: pull.Source, Message: message})
	}
	return problems
}

func servedFromUpstream(pull api.Pull) bool {
	fromUpstream := pull.Source == api.FromPin || pull.Source == api.FromCache || pull.Source == api.FromNetwork
	return fromUpstream && pull.Digest != ""
}
