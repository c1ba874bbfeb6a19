package catalog

import (
	"fmt"
	"slices"
)

// link gives a channel with several heads a single one, by version order, and
// describes each edge that it adds. It takes no declared edge away.
func (ch *Channel) link(versions map[string]version) (notes []string) {
	byVersion := func(a, b string) int { return versions[a].compare(versions[b]) }
	slices.SortStableFunc(ch.Entries, func(a, b Entry) int { return byVersion(a.Name, b.Name) })
	heads := ch.heads()
	if len(heads) < 2 {
		return nil
	}
	note := func(format string, args ...any) {
		notes = append(notes, fmt.Sprintf("package %s, channel %s: added by version order: ", ch.Package, ch.Name)+fmt.Sprintf(format, args...))
	}
	// successor returns the first entry newer than name that is not in avoid.
	successor := func(name string, avoid map[string]bool) *Entry {
		i := slices.IndexFunc(ch.Entries, func(e Entry) bool { return !avoid[e.Name] && byVersion(e.Name, name) > 0 })
		if i < 0 {
			return nil
		}
		return &ch.Entries[i]
	}

	index := ch.index()
	top := heads[len(heads)-1]
	for _, head := range heads[:len(heads)-1] {
		switch next := successor(head, ch.skipped()); {
		case next == nil: // Equal versions have no order; Validate names the heads.
		case next.Replaces == "":
			next.Replaces = head
			note("%s replaces %s", next.Name, head)
		case index[next.Replaces] == nil:
			// The name may be a typo, or a release that is left out here but
			// runs on some cluster. As a skip it still upgrades.
			note("%s replaces %s (it named %q, which is not in the channel, and now skips that)", next.Name, head, next.Replaces)
			next.skip(next.Replaces)
			next.Replaces = head
		default:
			next.skip(head)
			note("%s skips %s", next.Name, head)
		}
	}

	// Skipping the tip of a side branch strands the rest of that branch.
	stranded, offChain := ch.stranded(top), ch.skipped()
	for _, name := range stranded {
		offChain[name] = true
	}
	for _, name := range stranded {
		if next := successor(name, offChain); next != nil {
			next.skip(name)
			note("%s skips %s", next.Name, name)
		}
	}
	return notes
}

func (e *Entry) skip(name string) {
	if !slices.Contains(e.Skips, name) {
		e.Skips = append(slices.Clip(e.Skips), name)
	}
}
