package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

func (v *validator) checkChannels() {
	for i, ch := range v.Channels {
		at := Problem{Channel: ch.Name}
		if ch.Name == "" {
			v.report(at, "a channel has no name; give it one")
		}
		if i > 0 && v.Channels[i-1].Name == ch.Name {
			v.report(at, "duplicate channel; put all its entries in one olm.channel blob")
		}
		if len(ch.Entries) == 0 {
			v.report(at, "has no entries; list its bundles or remove it")
			continue
		}
		v.checkEntries(ch)
		if fault := ch.graphFault(); fault != "" {
			v.report(at, "%s", fault)
		}
	}
}

func (v *validator) checkEntries(ch Channel) {
	seen := map[string]bool{}
	for _, e := range ch.Entries {
		at := Problem{Channel: ch.Name, Bundle: e.Name}
		switch {
		case e.Name == "":
			v.report(at, "an entry has no name; name its bundle")
		case seen[e.Name]:
			v.report(at, "duplicate entry; keep one")
		case !v.bundles[e.Name]:
			v.report(at, "no olm.bundle blob has this name; add the bundle or remove the entry")
		}
		seen[e.Name] = true
		if slices.Contains(e.Skips, "") {
			v.report(at, "skips has an empty item; remove it")
		}
		if _, err := semver.ParseRange(e.SkipRange); e.SkipRange != "" && err != nil {
			v.report(at, "skipRange %q is not a range such as \">=1.0.0 <1.2.0\": %v", e.SkipRange, err)
		}
	}
}

// graphFault says why some entry has no single way to the channel's head, or "".
func (ch *Channel) graphFault() string {
	heads := ch.heads()
	if len(heads) == 0 {
		var names []string
		for _, e := range ch.Entries {
			names = append(names, e.Name)
		}
		return fmt.Sprintf("has no head, because replaces and skips form a cycle among %s; "+
			"let the newest be replaced by none", strings.Join(names, ", "))
	}
	if len(heads) > 1 {
		const advice = "make the newest replace or skip the others"
		return fmt.Sprintf("has multiple heads: %s; %s%s", strings.Join(heads, ", "), advice, ch.headHints())
	}
	if _, cycle := ch.chain(heads[0], ch.skipped()); cycle != nil {
		return "replaces forms a cycle: " + strings.Join(cycle, " -> ") + "; remove one of these edges"
	}
	if stranded := ch.stranded(heads[0]); len(stranded) > 0 {
		return fmt.Sprintf("has stranded entries: %s; the replaces chain from %s, which ends at the first skipped entry, "+
			"must reach them, or an entry must skip them", strings.Join(stranded, ", "), heads[0])
	}
	return ""
}

// headHints points at the two usual causes of several heads.
func (ch *Channel) headHints() string {
	var hints []string
	index := ch.index()
	for _, e := range ch.Entries {
		if e.Replaces != "" && index[e.Replaces] == nil {
			hints = append(hints, fmt.Sprintf("%s replaces %q, which is not in the channel", e.Name, e.Replaces))
		}
	}
	if slices.ContainsFunc(ch.Entries, func(e Entry) bool { return e.SkipRange != "" }) {
		hints = append(hints, "a skipRange does not count")
	}
	if len(hints) == 0 {
		return ""
	}
	return " (" + strings.Join(hints, "; ") + ")"
}
