package run

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// mostNamed bounds the refusals that an error lists.
const mostNamed = 50

// Summary is what a run asked for. A thing counts once, however often it was asked for.
type Summary struct {
	// Fetched counts what was served, by kind.
	Fetched map[api.Kind]int
	// Unlocked counts those that `kreg lock` would add or change.
	Unlocked int
	// Failed counts what an upstream did not give.
	Failed int
	// Refused names what was not served because the run was offline.
	Refused []string
	// Incomplete says that the run asked for more than the daemon keeps a record of.
	Incomplete bool
	// Pulls are the rows that the rest sums up.
	Pulls []api.Pull

	// otherPlatform says that something was refused whose like is locked for another platform.
	otherPlatform bool
}

// thing identifies what one or more rows are about.
type thing struct {
	kind api.Kind
	key  string
}

func thingOf(row api.Pull) thing {
	switch {
	case row.Item != nil:
		return thing{row.Kind, row.Item.Key()}
	case hasTag(row.Name) || row.Digest == "":
		return thing{row.Kind, row.Name}
	default:
		return thing{row.Kind, row.Name + "@" + row.Digest}
	}
}

func hasTag(image string) bool { return strings.LastIndex(image, ":") > strings.LastIndex(image, "/") }

func summarize(record api.Record, pins api.Handover) Summary {
	locked := indexPins(pins)
	served := map[thing]bool{}
	unlocked := map[thing]bool{}
	failed := map[string]bool{}
	refused := map[string]bool{}
	for _, row := range record.Pulls {
		switch row.Source {
		case api.Refused:
			refused[thingOf(row).key] = true
		case api.Failed:
			failed[thingOf(row).key] = true
		case api.Expected:
		default:
			served[thingOf(row)] = true
			if needsPin(row) && !locked.cover(row) {
				unlocked[thingOf(row)] = true
			}
		}
	}

	s := Summary{Fetched: map[api.Kind]int{}, Incomplete: len(record.Dropped) > 0, Pulls: record.Pulls}
	for t := range served {
		s.Fetched[t.kind]++
		// A retry may have succeeded, and an image's 404 has a row of each sort.
		delete(failed, t.key)
	}
	s.Unlocked = len(unlocked)
	s.Failed = len(failed)
	s.Refused = slices.Sorted(maps.Keys(refused))
	s.otherPlatform = slices.ContainsFunc(s.Refused[:min(len(s.Refused), mostNamed)], func(name string) bool {
		return api.ForOtherPlatform(pins.Items, name) != ""
	})
	return s
}

func needsPin(row api.Pull) bool {
	return report.Served(row) && row.Kind != api.KindModule && row.Kind != api.KindLive
}

// pinIndex has a project's pins by the key of what they pin.
type pinIndex struct {
	digests map[string]string
	items   map[string]api.Item
}

func indexPins(pins api.Handover) pinIndex {
	index := pinIndex{digests: map[string]string{}, items: map[string]api.Item{}}
	for _, pin := range pins.Pins {
		index.digests[pin.Name] = pin.Digest
		// A pin of a tag also covers a pull of its digest.
		repository := pin.Name
		if hasTag(repository) {
			repository = repository[:strings.LastIndex(repository, ":")]
		}
		index.digests[repository+"@"+pin.Digest] = pin.Digest
	}
	for _, item := range pins.Items {
		index.items[item.Key()] = item
	}
	return index
}

// cover reports whether the pins are enough to replay a row.
func (p pinIndex) cover(row api.Pull) bool {
	key := thingOf(row).key
	if row.Item == nil {
		return p.digests[key] == row.Digest
	}
	pin, found := p.items[key]
	return found && lockfile.Content(pin) == lockfile.Content(*row.Item) && report.Covers(pin, *row.Item)
}

// String returns the line that ends a run.
func (s Summary) String() string {
	nouns := []struct {
		kind api.Kind
		name string
	}{
		{api.KindImage, "image"},
		{api.KindFile, "file"},
		{api.KindChart, "chart"},
		{api.KindGit, "git ref"},
		{api.KindModule, "Go module file"},
		{api.KindMissing, "missing name"},
	}
	var fetched []string
	for _, noun := range nouns {
		if n := s.Fetched[noun.kind]; n == 1 {
			fetched = append(fetched, "1 "+noun.name)
		} else if n > 1 {
			fetched = append(fetched, fmt.Sprintf("%d %ss", n, noun.name))
		}
	}
	parts := []string{"fetched nothing"}
	if len(fetched) > 0 {
		parts = []string{"fetched " + strings.Join(fetched, ", "), s.lockState()}
	}
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	add(s.Fetched[api.KindLive], "live")
	add(s.Failed, "failed")
	add(len(s.Refused), "refused")
	if s.Incomplete {
		parts = append(parts, "and more than the record holds")
	}
	return strings.Join(parts, "; ")
}

func (s Summary) lockState() string {
	if s.Unlocked == 0 {
		return "all locked"
	}
	return fmt.Sprintf("%d not locked (run `kreg lock`)", s.Unlocked)
}

// Refusal returns an error that names what was refused, or nil if nothing was.
func (s Summary) Refusal() error {
	if len(s.Refused) == 0 {
		return nil
	}
	lines := []string{"refused offline:"}
	for _, name := range s.Refused[:min(len(s.Refused), mostNamed)] {
		lines = append(lines, "  "+name)
	}
	if more := len(s.Refused) - mostNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more, which `kreg report` lists", more))
	}
	if s.otherPlatform {
		lines = append(lines, fmt.Sprintf("kreg.lock has such a file for another architecture or system than %s/%s. "+
			"Record on this one too: `kreg lock` adds to the file.", runtime.GOOS, runtime.GOARCH))
	}
	if slices.ContainsFunc(s.Pulls, isRefusedLive) {
		lines = append(lines, "What is live, such as a push, cannot be replayed: `kreg report` says why.")
	}
	canBeStored := func(row api.Pull) bool { return row.Source == api.Refused && !isRefusedLive(row) }
	if slices.ContainsFunc(s.Pulls, canBeStored) {
		lines = append(lines, "If kreg.lock has them, run `kreg pull`. If not, run the command online and then `kreg lock`.")
	}
	return errors.New(strings.Join(lines, "\n"))
}

func isRefusedLive(row api.Pull) bool { return row.Source == api.Refused && row.Kind == api.KindLive }
