package catalog

import (
	"fmt"
	"maps"
	"slices"
)

// fallbackChannel takes the bundles that name no channel.
const fallbackChannel = "stable"

// Add puts bundles into the channels that they name, and makes any package or
// channel that c lacks. The order of sources does not matter.
//
// Upgrade edges come from each CSV's replaces, skips and olm.skipRange. Where
// those leave a channel with several heads, Add links them in version order.
// The notes describe each such choice, one a line. After an error c is unchanged.
func (c *Catalog) Add(sources ...Source) (notes []string, err error) {
	members := make([]described, len(sources))
	for i, source := range sources {
		if members[i], err = describe(source); err != nil {
			return nil, fmt.Errorf("bundle %s: %w", source.Image, err)
		}
	}
	slices.SortStableFunc(members, func(a, b described) int { return a.version.compare(b.version) })
	byPackage := map[string][]described{}
	for _, m := range members {
		byPackage[m.blob.Package] = append(byPackage[m.blob.Package], m)
	}
	for _, pkg := range slices.Sorted(maps.Keys(byPackage)) {
		notes = append(notes, c.addToPackage(pkg, byPackage[pkg])...)
	}
	return notes, nil
}

// addToPackage takes members in version order.
func (c *Catalog) addToPackage(pkg string, members []described) (notes []string) {
	var touched []string
	for _, m := range members {
		c.addBlob(m.blob)
		if len(m.Bundle.Channels) == 0 {
			notes = append(notes, fmt.Sprintf("package %s: %s names no channel, so it is in %s", pkg, m.blob.Name, fallbackChannel))
		}
		csv := m.Bundle.CSV
		entry := Entry{Name: csv.Name, Replaces: csv.Spec.Replaces, SkipRange: csv.Annotations["olm.skipRange"]}
		for _, name := range csv.Spec.Skips {
			entry.skip(name)
		}
		for _, name := range m.channels() {
			if ch := c.channel(pkg, name); ch.index()[entry.Name] == nil {
				ch.Entries = append(ch.Entries, entry)
				touched = append(touched, name)
			}
		}
	}
	versions := c.versions(pkg)
	slices.Sort(touched)
	for _, name := range slices.Compact(touched) {
		notes = append(notes, c.channel(pkg, name).link(versions)...)
	}
	if !slices.ContainsFunc(c.Packages, func(p Package) bool { return p.Name == pkg }) {
		notes = append(notes, c.addPackage(pkg, members)...)
	}
	return notes
}

// addPackage declares a package. The newest bundle to name a default channel decides it.
func (c *Catalog) addPackage(name string, members []described) (notes []string) {
	var channels []string
	for _, ch := range c.Channels {
		if ch.Package == name {
			channels = append(channels, ch.Name)
		}
	}
	newest := members[len(members)-1]
	pkg := Package{Name: name}
	newest.decorate(&pkg)
	for _, m := range members {
		if slices.Contains(channels, m.Bundle.DefaultChannel) {
			pkg.DefaultChannel = m.Bundle.DefaultChannel
		}
	}
	if pkg.DefaultChannel == "" {
		pkg.DefaultChannel = newest.channels()[0]
		if len(channels) > 1 || newest.Bundle.DefaultChannel != "" {
			notes = append(notes, fmt.Sprintf("package %s: no bundle names one of its channels as the default, so that is %s, the first of %s", name, pkg.DefaultChannel, newest.blob.Name))
		}
	}
	c.Packages = append(c.Packages, pkg)
	return notes
}

func (d described) channels() []string {
	if len(d.Bundle.Channels) == 0 {
		return []string{fallbackChannel}
	}
	return d.Bundle.Channels
}

// addBlob appends b, unless c has the same bundle already.
func (c *Catalog) addBlob(b Bundle) {
	same := func(other Bundle) bool {
		return other.Package == b.Package && other.Name == b.Name && other.Image == b.Image
	}
	if !slices.ContainsFunc(c.Bundles, same) {
		c.Bundles = append(c.Bundles, b)
	}
}

// channel finds or adds a channel. The pointer is good until the next call.
func (c *Catalog) channel(pkg, name string) *Channel {
	i := slices.IndexFunc(c.Channels, func(ch Channel) bool { return ch.Package == pkg && ch.Name == name })
	if i < 0 {
		i, c.Channels = len(c.Channels), append(c.Channels, Channel{Package: pkg, Name: name})
	}
	return &c.Channels[i]
}
