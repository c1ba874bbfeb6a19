package kubeyaml

import (
	"errors"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

func yamlDocuments(data []byte, name string) ([]Document, error) {
	var docs []Document
	index := 0
	for root, err := range yamlfile.Documents(data) {
		if err != nil {
			return nil, syntaxError(data, name, err)
		}
		if line := joinedAt(root); line > 0 {
			const message = "another document starts here, and would replace the one above; put a --- line between them"
			return nil, &Error{File: name, Line: line, Message: message}
		}
		value, err := valueOf(root)
		if err != nil {
			return nil, syntaxError(data, name, err)
		}
		if value != nil {
			docs = append(docs, Document{
				Value:     value,
				File:      name,
				Line:      root.Line,
				itemLines: itemLines(root),
				tree:      lazyTree(data, index, 0),
			})
		}
		index++
	}
	return docs, nil
}

// joinedAt returns the line at which a second object starts inside a document, as
// after `cat *.yaml`, or 0. kubectl would read only the last. One repeated key is
// no such sign, since published manifests have those.
func joinedAt(root *yaml.Node) int {
	if root.Kind != yaml.MappingNode {
		return 0
	}
	seen := map[string]bool{}
	var repeated []*yaml.Node
	for pair := range slices.Chunk(root.Content, 2) {
		key := pair[0]
		if seen[key.Value] {
			repeated = append(repeated, key)
		}
		seen[key.Value] = true
	}
	// An object has a kind, and an entry of a catalog has a schema.
	namesType := func(key *yaml.Node) bool { return key.Value == "kind" || key.Value == "schema" }
	if len(repeated) < 2 || !slices.ContainsFunc(repeated, namesType) {
		return 0
	}
	return repeated[0].Line
}

// syntaxError places an error of the parser, or of valueOf, in its file.
func syntaxError(data []byte, name string, err error) error {
	if line := yamlfile.ConflictLine(data); line > 0 {
		return &Error{File: name, Line: line, Message: "merge conflict marker; resolve the conflict"}
	}
	if syntax, ok := errors.AsType[*yamlfile.SyntaxError](err); ok {
		return &Error{File: name, Line: syntax.Line, Message: "invalid YAML: " + syntax.Cause}
	}
	return &Error{File: name, Message: err.Error()}
}

// itemLines returns the line of each item of a sequence or a List.
func itemLines(node *yaml.Node) []int {
	if items := child(node, "items"); items != nil {
		node = items
	}
	if node.Kind != yaml.SequenceNode {
		return nil
	}
	lines := make([]int, len(node.Content))
	for i, item := range node.Content {
		lines[i] = item.Line
	}
	return lines
}

// valueOf returns the value that kubectl, which reads YAML 1.1, would send. The
// YAML library's own decoding differs: it makes times of dates, reads "yes" as
// a string and refuses a repeated key, all of which published manifests hold.
func valueOf(node *yaml.Node) (any, error) {
	node = yamlfile.Resolve(node)
	switch node.Kind {
	case yaml.MappingNode:
		return mappingValue(node)
	case yaml.SequenceNode:
		return sequenceValue(node)
	default:
		return scalarValue(node)
	}
}

func mappingValue(node *yaml.Node) (map[string]any, error) {
	entries, err := yamlfile.Entries(node)
	if err != nil {
		return nil, err
	}
	fields := make(map[string]any, len(entries))
	for _, entry := range entries {
		value, err := valueOf(entry.Value)
		if err != nil {
			return nil, err
		}
		fields[entry.Key.Value] = value
	}
	return fields, nil
}

func sequenceValue(node *yaml.Node) ([]any, error) {
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		value, err := valueOf(item)
		if err != nil {
			return nil, err
		}
		items[i] = value
	}
	return items, nil
}

func scalarValue(node *yaml.Node) (any, error) {
	switch node.Tag {
	case "!!null", "!!bool", "!!int", "!!float", "!!binary":
		return typedValue(node)
	}
	if isPlain := node.Style == 0; isPlain {
		switch node.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return true, nil
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return false, nil
		}
	}
	return node.Value, nil
}

// typedValue decodes a scalar that is not text, with numbers as JSON gives them.
func typedValue(node *yaml.Node) (any, error) {
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, &yamlfile.SyntaxError{Line: node.Line, Cause: strings.TrimPrefix(err.Error(), "yaml: ")}
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			cause := node.Value + " is not a number that JSON can hold; put it in quotes"
			return nil, &yamlfile.SyntaxError{Line: node.Line, Cause: cause}
		}
		if number == math.Trunc(number) && math.Abs(number) < 1<<63 {
			return int64(number), nil
		}
	}
	return value, nil
}
