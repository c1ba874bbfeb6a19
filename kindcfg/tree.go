package kindcfg

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

// mapping returns a mapping of the given keys and values, which alternate.
func mapping(pairs ...string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, text := range pairs {
		node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: text})
	}
	return node
}

// lookupSequence returns the items under key, which parent may have from a
// merge key.
func lookupSequence(parent *yaml.Node, key string) []*yaml.Node {
	var fields map[string]yaml.Node
	if parent.Decode(&fields) != nil {
		return nil
	}
	value := fields[key]
	return yamlfile.Resolve(&value).Content
}

// sequence returns the list under key for editing. A missing, null or inherited
// one becomes a list of parent's own first.
func sequence(parent *yaml.Node, key string) *yaml.Node {
	parent = yamlfile.Resolve(parent)
	if parent.Kind != yaml.MappingNode {
		*parent = *mapping()
	}
	own := &yaml.Node{Kind: yaml.SequenceNode, Content: slices.Clone(lookupSequence(parent, key))}
	for i := 0; i < len(parent.Content); i += 2 {
		if parent.Content[i].Value == key {
			if parent.Content[i+1].Kind != yaml.SequenceNode {
				parent.Content[i+1] = own
			}
			return parent.Content[i+1]
		}
	}
	parent.Content = append(parent.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, own)
	return own
}
