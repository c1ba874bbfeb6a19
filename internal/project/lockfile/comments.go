package lockfile

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// copyComments gives each key and entry of to the comments that it has in from,
// so that a note on why a pin is held back outlives the next kreg lock.
func copyComments(to, from *yaml.Node) {
	to.HeadComment = cmp.Or(from.HeadComment, to.HeadComment)
	to.LineComment = from.LineComment
	to.FootComment = from.FootComment
	if to.Kind != from.Kind {
		return
	}
	// A mapping's content is pairs of key and value.
	step := 1
	if to.Kind == yaml.MappingNode {
		step = 2
	}
	old := map[string][]*yaml.Node{}
	for i := 0; i < len(from.Content); i += step {
		old[identity(from.Content[i])] = from.Content[i : i+step]
	}
	for i := 0; i < len(to.Content); i += step {
		for j, node := range old[identity(to.Content[i])] {
			copyComments(to.Content[i+j], node)
		}
	}
}

// identity is what stays the same in a key, or in an entry whose pin moves.
func identity(node *yaml.Node) string {
	if node.Kind == yaml.MappingNode {
		return entryIdentity(node)
	}
	if ref, err := (imageref.Home{}).ParseUntagged(node.Value); err == nil {
		return Key(ref)
	}
	return node.Value
}

func entryIdentity(entry *yaml.Node) string {
	fields := map[string]string{}
	for i := 0; i < len(entry.Content); i += 2 {
		fields[entry.Content[i].Value] = entry.Content[i+1].Value
	}
	if fields["latest"] == "true" { // Its address moves with its version.
		return fields["repository"] + " " + fields["chart"]
	}
	return cmp.Or(fields["name"], fields["url"]) + " " + fields["ref"] + " " + fields["accept"]
}
