package catalog

import (
	"slices"

	"github.com/blang/semver/v4"
)

// Graph is the upgrade graph of one channel.
type Graph struct {
	Package string `json:"package"`
	Channel string `json:"channel"`
	// Default is set on the package's default channel.
	Default bool `json:"default"`
	// Deprecated is set if the channel or its package is.
	Deprecated bool `json:"deprecated"`
	// Nodes are the channel's entries, newest first.
	Nodes []Node `json:"nodes"`
}

// Node is a bundle in a [Graph].
type Node struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	Head       bool   `json:"head"`
	Deprecated bool   `json:"deprecated"`
	// Edges are the upgrades that lead to this bundle.
	Edges []Edge `json:"edges,omitempty"`
}

// Edge is an upgrade from the bundle named From, which need not be in the channel.
type Edge struct {
	From string `json:"from"`
	// Kind is "replaces", "skips" or "skipRange".
	Kind string `json:"kind"`
}

// Graphs returns the graph of every channel, by package and channel name. A
// skipRange gives an edge from each bundle of the package that it covers. The
// catalog need not be valid: a graph is the quickest way to see why it is not.
func (c *Catalog) Graphs() []Graph {
	var graphs []Graph
	for _, p := range c.split() {
		versions := p.versions(p.name)
		deprecated := p.deprecated()
		for _, channel := range p.Channels {
			graphs = append(graphs, p.graph(channel, versions, deprecated))
		}
	}
	return graphs
}

func (p *part) deprecated() map[Reference]bool {
	deprecated := map[Reference]bool{}
	for _, blob := range p.Deprecations {
		for _, entry := range blob.Entries {
			deprecated[entry.Reference] = true
		}
	}
	return deprecated
}

func (p *part) graph(channel Channel, versions map[string]version, deprecated map[Reference]bool) Graph {
	graph := Graph{
		Package:    p.name,
		Channel:    channel.Name,
		Default:    len(p.Packages) > 0 && p.Packages[0].DefaultChannel == channel.Name,
		Deprecated: deprecated[Reference{Schema: schemaPackage}] || deprecated[Reference{schemaChannel, channel.Name}],
	}
	heads := channel.heads()
	for _, entry := range channel.Entries {
		node := Node{
			Name:       entry.Name,
			Head:       slices.Contains(heads, entry.Name),
			Deprecated: deprecated[Reference{schemaBundle, entry.Name}],
			Edges:      entry.edges(p.Bundles, versions),
		}
		if v, ok := versions[entry.Name]; ok {
			node.Version = v.String()
		}
		graph.Nodes = append(graph.Nodes, node)
	}
	newestFirst := func(a, b Node) int { return versions[b.Name].compare(versions[a.Name]) }
	slices.SortStableFunc(graph.Nodes, newestFirst)
	return graph
}

func (e Entry) edges(bundles []Bundle, versions map[string]version) []Edge {
	var edges []Edge
	seen := map[string]bool{"": true}
	add := func(from, kind string) {
		if !seen[from] {
			seen[from] = true
			edges = append(edges, Edge{From: from, Kind: kind})
		}
	}
	add(e.Replaces, "replaces")
	for _, name := range e.Skips {
		add(name, "skips")
	}
	covers, err := semver.ParseRange(e.SkipRange)
	if e.SkipRange == "" || err != nil {
		return edges
	}
	for _, b := range bundles {
		if v, ok := versions[b.Name]; ok && b.Name != e.Name && covers(v.Version) {
			add(b.Name, "skipRange")
		}
	}
	return edges
}
