package kubeyaml

import (
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

// syntaxTree returns a document's root node, or nil, and the number of lines
// before the text that was parsed. Trees are large and only errors need them,
// so the text is parsed again on demand.
type syntaxTree func() (*yaml.Node, int)

// lazyTree returns the tree of the document at index in data.
func lazyTree(data []byte, index, linesBefore int) syntaxTree {
	return sync.OnceValues(func() (*yaml.Node, int) {
		skipped := 0
		for root := range yamlfile.Documents(data) {
			if skipped == index {
				return root, linesBefore
			}
			skipped++
		}
		return nil, 0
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
		step, rest := nextStep(field)
		key, value := entry(node, step)
		if key != nil {
			line = linesBefore + key.Line
		}
		node = value
		field = rest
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
	if node == nil {
		return nil, nil
	}
	switch node.Kind {
	case yaml.MappingNode:
		// Of a repeated key, the last counts.
		for i := len(node.Content) - 2; i >= 0; i -= 2 {
			if node.Content[i].Value == step {
				return node.Content[i], yamlfile.Resolve(node.Content[i+1])
			}
		}
	case yaml.SequenceNode:
		i, err := strconv.Atoi(step)
		if err == nil && 0 <= i && i < len(node.Content) {
			return node.Content[i], yamlfile.Resolve(node.Content[i])
		}
	}
	return nil, nil
}
