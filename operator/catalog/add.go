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
		member, err := describe(source)
		if err != nil {
			return nil, fmt.Errorf("bundle %s: %w", source.Image, err)
		}
		members[i] = member
	}
	sortByVersion(members)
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
	changed := map[string]bool{}
	for _, member := range members {
		c.addBlob(member.blob)
		entry := member.entry()
		if len(member.Bundle.Channels) == 0 {
			note := fmt.Sprintf("package %s: %s names no channel, so it is in %s", pkg, entry.Name, fallbackChannel)
			notes = append(notes, note)
		}
		for _, name := range member.channels() {
			channel := c.channel(pkg, name)
			if channel.index()[entry.Name] == nil {
				channel.Entries = append(channel.Entries, entry)
				changed[name] = true
			}
		}
	}
	versions := c.versions(pkg)
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		linkNotes := c.channel(pkg, name).link(versions)
		notes = append(notes, linkNotes...)
	}
	if !slices.ContainsFunc(c.Packages, func(p Package) bool { return p.Name == pkg }) {
		packageNotes := c.addPackage(pkg, members)
		notes = append(notes, packageNotes...)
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
			note := fmt.Sprintf("package %s: no bundle names one of its channels as the default, "+
				"so that is %s, the first of %s", name, pkg.DefaultChannel, newest.blob.Name)
			notes = append(notes, note)
		}
	}
	c.Packages = append(c.Packages, pkg)
	return notes
}

// entry returns the upgrade edges that the bundle's CSV declares.
func (d described) entry() Entry {
	csv := d.Bundle.CSV
	entry := Entry{Name: csv.Name, Replaces: csv.Spec.Replaces, SkipRange: csv.Annotations["olm.skipRange"]}
	for _, name := range csv.Spec.Skips {
		entry.skip(name)
	}
	return entry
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
		c.Channels = append(c.Channels, Channel{Package: pkg, Name: name})
		i = len(c.Channels) - 1
	}
	return &c.Channels[i]
}
