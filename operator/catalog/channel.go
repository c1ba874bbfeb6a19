package catalog

import "slices"

// heads returns the entries that no entry replaces or skips. As in opm, a
// skipRange does not count.
func (ch *Channel) heads() []string {
	superseded := ch.skipped()
	for _, e := range ch.Entries {
		superseded[e.Replaces] = true
	}
	var heads []string
	for _, e := range ch.Entries {
		if !superseded[e.Name] {
			superseded[e.Name] = true // A repeated entry is one head.
			heads = append(heads, e.Name)
		}
	}
	return heads
}

// skipped returns a new set of the names that some entry skips.
func (ch *Channel) skipped() map[string]bool {
	skipped := map[string]bool{}
	for _, e := range ch.Entries {
		for _, name := range e.Skips {
			skipped[name] = true
		}
	}
	return skipped
}

// index maps names to the channel's own entries.
func (ch *Channel) index() map[string]*Entry {
	index := make(map[string]*Entry, len(ch.Entries))
	for i := range ch.Entries {
		index[ch.Entries[i].Name] = &ch.Entries[i]
	}
	return index
}

// chain follows replaces from the named entry until it leaves the channel or
// meets a name in stop. If it meets itself instead, cycle is the loop.
func (ch *Channel) chain(from string, stop map[string]bool) (chain, cycle []string) {
	index := ch.index()
	position := map[string]int{}
	for name := from; name != "" && index[name] != nil && !stop[name]; name = index[name].Replaces {
		if start, seen := position[name]; seen {
			cycle = append(slices.Clone(chain[start:]), name)
			return chain, cycle
		}
		position[name] = len(chain)
		chain = append(chain, name)
	}
	return chain, nil
}

// stranded returns the entries that are neither skipped nor on the head's
// replaces chain, which ends at the first skipped entry.
func (ch *Channel) stranded(head string) []string {
	reached := ch.skipped()
	chain, _ := ch.chain(head, reached)
	for _, name := range chain {
		reached[name] = true
	}
	var stranded []string
	for _, e := range ch.Entries {
		if !reached[e.Name] {
			stranded = append(stranded, e.Name)
		}
	}
	return stranded
}
