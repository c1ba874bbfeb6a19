package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// part is the blobs that name one package, whether or not it is declared.
type part struct {
	Catalog
	name string
}

// split groups the blobs by package, in an order that does not depend on the
// order of the sources. Blobs of no package come first, under the name "".
func (c *Catalog) split() []*part {
	parts := map[string]*part{}
	of := func(name string) *part {
		if parts[name] == nil {
			parts[name] = &part{name: name}
		}
		return parts[name]
	}
	for _, pkg := range c.Packages {
		p := of(pkg.Name)
		p.Packages = append(p.Packages, pkg)
	}
	for _, ch := range c.Channels {
		p := of(ch.Package)
		p.Channels = append(p.Channels, ch)
	}
	for _, b := range c.Bundles {
		p := of(b.Package)
		p.Bundles = append(p.Bundles, b)
	}
	for _, d := range c.Deprecations {
		p := of(d.Package)
		p.Deprecations = append(p.Deprecations, d)
	}
	for _, blob := range c.Others {
		var h header
		_ = json.Unmarshal(blob, &h) // Writing the blob reports broken JSON.
		p := of(h.Package)
		p.Others = append(p.Others, blob)
	}
	for _, p := range parts {
		slices.SortStableFunc(p.Channels, func(a, b Channel) int { return cmp.Compare(a.Name, b.Name) })
		slices.SortStableFunc(p.Bundles, func(a, b Bundle) int { return cmp.Compare(a.Name, b.Name) })
		slices.SortFunc(p.Others, slices.Compare)
	}
	return slices.SortedFunc(maps.Values(parts), func(a, b *part) int { return cmp.Compare(a.name, b.name) })
}

// header is the fields that blobs of every schema share.
type header struct {
	Schema  string `json:"schema"`
	Package string `json:"package"`
	Name    string `json:"name"`
}
