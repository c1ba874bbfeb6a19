package olm

import (
	"slices"

	"github.com/blang/semver/v4"

	"github.com/kreg-dev/kreg/operator/catalog"
)

// route returns the fewest upgrades that lead from an installed bundle, which need not be
// in the catalog, to the target. It ends with the target, and is nil if no edges lead there.
func (p Plan) route(installed string, version semver.Version) []catalog.Node {
	if installed == p.target.Name {
		return []catalog.Node{p.target}
	}
	seen := map[string]bool{p.target.Name: true}
	for queue := [][]catalog.Node{{p.target}}; len(queue) > 0; queue = queue[1:] {
		route := queue[0]
		first := route[0]
		if p.skipsVersion(first.Name, version) {
			return route
		}
		for _, edge := range first.Edges {
			if edge.From == installed {
				return route
			}
			i := p.position(edge.From)
			if i < 0 || seen[edge.From] {
				continue
			}
			seen[edge.From] = true
			queue = append(queue, append([]catalog.Node{p.channel.Nodes[i]}, route...))
		}
	}
	return nil
}

// skipsVersion reports whether a bundle's skipRange in the channel covers a version.
func (p Plan) skipsVersion(name string, version semver.Version) bool {
	for _, channel := range p.request.Content.Channels {
		if channel.Package != p.request.Package || channel.Name != p.channel.Channel {
			continue
		}
		for _, entry := range channel.Entries {
			if entry.Name == name {
				covers, err := semver.ParseRange(entry.SkipRange)
				return err == nil && covers(version)
			}
		}
	}
	return false
}

// position is a bundle's index in the channel, or -1.
func (p Plan) position(name string) int {
	return slices.IndexFunc(p.channel.Nodes, func(node catalog.Node) bool { return node.Name == name })
}
