package kubeyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxAliasValues bounds what the aliases of one file may expand to, since
	// a few lines of nested aliases can stand for billions of values.
	maxAliasValues = 1 << 20
	maxAliasDepth  = 100
)

func yamlDocuments(data []byte, name string) ([]Document, error) {
	if docs, ok := blockDocuments(data, name); ok {
		return docs, nil
	}
	return libraryDocuments(data, name)
}

func libraryDocuments(data []byte, name string) ([]Document, error) {
	var docs []Document
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	values := nodeReader{file: name}
	for index := 0; ; index++ {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			return nil, syntaxError(data, name, err)
		}
		root := node.Content[0]
		value, err := values.read(root)
		if err != nil {
			return nil, err
		}
		if value != nil {
			docs = append(docs, Document{
				Value: value, File: name, Line: root.Line,
				itemLines: itemLines(root), tree: lazyTree(data, index, 0),
			})
		}
	}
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

// nodeReader turns YAML nodes into the values that kubectl would send. The
// YAML library's own decoding differs: it makes times of dates, reads "yes" as
// a string and refuses a repeated key, all of which published manifests hold.
type nodeReader struct {
	file        string
	aliasDepth  int
	aliasValues int
}

func (r *nodeReader) fail(node *yaml.Node, format string, args ...any) error {
	return &Error{File: r.file, Line: node.Line, Message: fmt.Sprintf(format, args...)}
}

func (r *nodeReader) read(node *yaml.Node) (any, error) {
	if r.aliasDepth > 0 {
		r.aliasValues += 1 + len(node.Value)/64
		if r.aliasValues > maxAliasValues || r.aliasDepth > maxAliasDepth {
			return nil, r.fail(node, "aliases refer to themselves or expand to more than %d values", maxAliasValues)
		}
	}
	switch node.Kind {
	case yaml.AliasNode:
		r.aliasDepth++
		defer func() { r.aliasDepth-- }()
		return r.read(node.Alias)
	case yaml.MappingNode:
		return r.mapping(node)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = r.read(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		return r.scalar(node)
	}
}

func (r *nodeReader) mapping(node *yaml.Node) (any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return nil, r.fail(key, "a key must be text; if this is a {{ template }}, render it first")
		}
		value, err := r.read(node.Content[i+1])
		if err != nil {
			return nil, err
		}
		if key.Tag != "!!merge" {
			fields[key.Value] = value
		} else if !merge(fields, value) {
			return nil, r.fail(key, "<< takes a mapping or a list of mappings")
		}
	}
	return fields, nil
}

// merge adds the keys that fields lacks, and reports whether from has a shape
// that can be merged.
func merge(fields map[string]any, from any) bool {
	switch from := from.(type) {
	case map[string]any:
		for key, value := range from {
			if _, set := fields[key]; !set {
				fields[key] = value
			}
		}
		return true
	case []any:
		for _, item := range from {
			if !merge(fields, item) {
				return false
			}
		}
		return true
	}
	return false
}

func (r *nodeReader) scalar(node *yaml.Node) (any, error) {
	switch node.Tag {
	case "!!null", "!!bool", "!!int", "!!float", "!!binary":
	default:
		if node.Style == 0 {
			switch node.Value {
			case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
				return true, nil
			case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
				return false, nil
			}
		}
		return node.Value, nil
	}

	var value any
	if err := node.Decode(&value); err != nil {
		return nil, r.fail(node, "%s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, r.fail(node, "%s is not a number that JSON can hold; put it in quotes", node.Value)
		}
		if number == math.Trunc(number) && math.Abs(number) < 1<<63 {
			return int64(number), nil
		}
	}
	return value, nil
}
