package kubeyaml

import (
	"bytes"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// syntaxTree returns a document's root node, or nil, and the number of lines
// before the text that was parsed. Trees are large and only errors need them,
// so the text is parsed again on demand.
type syntaxTree func() (*yaml.Node, int)

func lazyTree(data []byte, index, linesBefore int) syntaxTree {
	return sync.OnceValues(func() (*yaml.Node, int) {
		decoder := yaml.NewDecoder(bytes.NewReader(data))
		var node yaml.Node
		for range index + 1 {
			if decoder.Decode(&node) != nil {
				return nil, 0
			}
		}
		return node.Content[0], linesBefore
	})
}

// item returns the tree of an item of a sequence or a List.
func (t syntaxTree) item(i int) syntaxTree {
	if t == nil {
		return nil
	}
	return func() (*yaml.Node, int) {
		node, linesBefore := t()
		if items := child(node, "items"); items != nil {
			node = items
		}
		return child(node, strconv.Itoa(i)), linesBefore
	}
}

// LineOf returns the line of a field such as "spec.ports[0].name" or
// "metadata.labels[a.b/c]", or that of its nearest parent in the file.
func (d Document) LineOf(field string) int {
	_, line := d.find(field)
	return line
}

// TextOf returns a scalar field as it was written: "1.10" where Value has 1.1.
func (d Document) TextOf(field string) string {
	if node, _ := d.find(field); node != nil {
		return node.Value
	}
	return ""
}

func (d Document) find(field string) (*yaml.Node, int) {
	if d.tree == nil || field == "" {
		return nil, d.Line
	}
	node, linesBefore := d.tree()
	line := d.Line
	for field != "" && node != nil {
		var step string
		step, field = nextStep(field)
		key, value := entry(node, step)
		if node = value; key != nil {
			line = linesBefore + key.Line
		}
	}
	return node, line
}

func nextStep(field string) (step, rest string) {
	field = strings.TrimPrefix(field, ".")
	if inner, ok := strings.CutPrefix(field, "["); ok {
		step, rest, _ = strings.Cut(inner, "]")
		return step, rest
	}
	if end := strings.IndexAny(field, ".["); end >= 0 {
		return field[:end], field[end:]
	}
	return field, ""
}

func child(node *yaml.Node, step string) *yaml.Node {
	_, value := entry(node, step)
	return value
}

// entry returns the node at which a key or index starts, and its value.
func entry(node *yaml.Node, step string) (start, value *yaml.Node) {
	switch {
	case node == nil:
	case node.Kind == yaml.MappingNode:
		for i := 0; i < len(node.Content); i += 2 {
			if node.Content[i].Value == step {
				start, value = node.Content[i], node.Content[i+1]
			}
		}
	case node.Kind == yaml.SequenceNode:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Content) {
			start, value = node.Content[i], node.Content[i]
		}
	}
	if value != nil && value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	return start, value
}
