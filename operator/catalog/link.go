package catalog

import (
	"fmt"
	"slices"
)

// link gives a channel with several heads a single one, by version order, and
// describes each edge that it adds. It takes no declared edge away.
func (ch *Channel) link(versions map[string]version) (notes []string) {
	byVersion := func(a, b Entry) int { return versions[a.Name].compare(versions[b.Name]) }
	slices.SortStableFunc(ch.Entries, byVersion)
	heads := ch.heads()
	if len(heads) < 2 {
		return nil
	}
	l := linker{channel: ch, versions: versions}
	newest := len(heads) - 1
	for _, head := range heads[:newest] {
		l.supersede(head)
	}
	l.skipStranded(heads[newest])
	return l.notes
}

// linker adds edges to a channel whose entries are in version order.
type linker struct {
	channel  *Channel
	versions map[string]version
	notes    []string
}

// supersede has the next version replace or skip a head.
func (l *linker) supersede(head string) {
	next := l.successor(head, l.channel.skipped())
	switch {
	case next == nil:
		// Equal versions have no order; Validate names the heads.
	case next.Replaces == "":
		next.Replaces = head
		l.notef("%s replaces %s", next.Name, head)
	case l.channel.index()[next.Replaces] == nil:
		// The name may be a typo, or a release that is left out here but
		// runs on some cluster. As a skip it still upgrades.
		named := next.Replaces
		next.skip(named)
		next.Replaces = head
		l.notef("%s replaces %s (it named %q, which is not in the channel, and now skips that)", next.Name, head, named)
	default:
		next.skip(head)
		l.notef("%s skips %s", next.Name, head)
	}
}

// skipStranded gives a way to head to the rest of each side branch whose tip is skipped.
func (l *linker) skipStranded(head string) {
	stranded := l.channel.stranded(head)
	offChain := l.channel.skipped()
	for _, name := range stranded {
		offChain[name] = true
	}
	for _, name := range stranded {
		if next := l.successor(name, offChain); next != nil {
			next.skip(name)
			l.notef("%s skips %s", next.Name, name)
		}
	}
}

// successor returns the first entry newer than name that is not in avoid, or nil.
func (l *linker) successor(name string, avoid map[string]bool) *Entry {
	for i, entry := range l.channel.Entries {
		if !avoid[entry.Name] && l.versions[entry.Name].compare(l.versions[name]) > 0 {
			return &l.channel.Entries[i]
		}
	}
	return nil
}

func (l *linker) notef(format string, args ...any) {
	prefix := fmt.Sprintf("package %s, channel %s: added by version order: ", l.channel.Package, l.channel.Name)
	l.notes = append(l.notes, prefix+fmt.Sprintf(format, args...))
}

func (e *Entry) skip(name string) {
	if !slices.Contains(e.Skips, name) {
		e.Skips = append(slices.Clip(e.Skips), name)
	}
}
