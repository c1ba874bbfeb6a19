package crdcheck

import (
	"os"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/operator/crd"
)

// A lineFinder finds the line of a finding's field. It holds each file's documents once read.
type lineFinder map[string][]*yaml.Node

// find returns the line of the field, or of the nearest thing around it that the file has.
func (l lineFinder) find(p place, f crd.Finding) int {
	line := p.line
	var node *yaml.Node
	for _, document := range l.documents(p.file) {
		if document.Line == p.line {
			node = document
		}
	}
	// enter moves to the value of a key, and to its line if the key is one to point at.
	enter := func(key string, point bool) {
		parent := node
		node = nil
		for i := 0; parent != nil && parent.Kind == yaml.MappingNode && i < len(parent.Content); i += 2 {
			if parent.Content[i].Value == key {
				node = parent.Content[i+1]
				if point {
					line = parent.Content[i].Line
				}
			}
		}
	}
	enter("spec", false)
	enter("versions", false)
	if node == nil {
		return line
	}
	for _, version := range node.Content {
		node = version
		if enter("name", false); node == nil || node.Value != f.Version {
			continue
		}
		line, node = node.Line, version
		enter("schema", false)
		enter("openAPIV3Schema", false)
		for step := range strings.SplitSeq(f.Path, ".") {
			name, _, _ := strings.Cut(step, "[")
			if name == "*" {
				enter("additionalProperties", true)
			} else {
				enter("properties", false)
				enter(name, true)
			}
			for range strings.Count(step, "[") {
				enter("items", true)
			}
		}
	}
	return line
}

func (l lineFinder) documents(name string) []*yaml.Node {
	if documents, known := l[name]; known {
		return documents
	}
	l[name] = nil
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	for decoder := yaml.NewDecoder(file); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return l[name]
		}
		l[name] = append(l[name], document.Content...)
	}
}
