package report

import (
	"fmt"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Mismatches names what was served with other content than lock pins, as
// when it has changed since. One does not count once its cluster has pulled the pin,
// or for the host once anyone has: the tests have then been run again.
func Mismatches(lock *lockfile.File, pulls []api.Pull) []Problem {
	pins := map[string]string{}
	for _, ref := range lock.Refs() {
		if ref.Tag != "" {
			pins[lockfile.Key(ref)] = ref.Digest
		}
	}
	for key, item := range lock.Items {
		pins[key] = lockfile.Content(item)
	}

	type asker struct{ name, cluster string }
	gotPin := map[asker]time.Time{}
	notFound := notFoundImages(pulls)
	var stale []api.Pull
	for _, pull := range pulls {
		if pull.Kind == api.KindMissing && notFound[pull.Name] {
			continue // Its upstream has lost the pin, which is a failure of its own.
		}
		name := pinName(lock, pull)
		pin, pinned := pins[name]
		// An alias that has just moved is served as a stand-in with the pin's digest.
		isPin := servedContent(pull) == pin || pull.Digest == pin
		if !pinned || (!isPin && servedContent(pull) == "") {
			continue
		}
		if !isPin {
			stale = append(stale, pull)
			continue
		}
		for _, who := range []asker{{name, pull.Cluster}, {name, ""}} {
			if pull.Last.After(gotPin[who]) {
				gotPin[who] = pull.Last
			}
		}
	}

	var problems []Problem
	named := map[string]bool{}
	for _, pull := range stale {
		name := pinName(lock, pull)
		if named[name] || gotPin[asker{name, pull.Cluster}].After(pull.Last) {
			continue
		}
		named[name] = true
		message := fmt.Sprintf("was served as %s, but kreg.lock now pins %s; run the tests again",
			servedContent(pull), pins[name])
		problems = append(problems, Problem{Kind: pull.Kind, Name: name, Source: pull.Source, Message: message})
	}
	return problems
}

func pinName(lock *lockfile.File, pull api.Pull) string {
	if pull.Item == nil {
		return pull.Name
	}
	return PinKey(lock, *pull.Item)
}

// Served reports whether a row is of an upstream's answer, first hand or stored.
func Served(pull api.Pull) bool {
	return pull.Source == api.FromPin || pull.Source == api.FromCache || pull.Source == api.FromNetwork
}

// servedContent returns what an upstream's answer was, as a pin would say it, or "" if there was none.
func servedContent(pull api.Pull) string {
	if !Served(pull) || pull.Kind == api.KindLive {
		return ""
	}
	if pull.Item == nil {
		return pull.Digest
	}
	return lockfile.Content(*pull.Item)
}
