package yamlfile

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// maxAliasValues bounds what the aliases of one file may expand to, since
	// a few lines of nested aliases can stand for billions of values.
	maxAliasValues = 1 << 20
	// bytesPerValue is how much of a long scalar counts as one more value.
	bytesPerValue = 64
)

// aliasCounter adds up what the aliases of a file stand for, without expanding them.
type aliasCounter struct {
	sizes map[*yaml.Node]int // of each anchor that has been measured to its end
	total int
}

// measure returns the number of values that node expands to.
func (c *aliasCounter) measure(node *yaml.Node) (int, error) {
	if node.Kind == yaml.AliasNode {
		return c.measureAlias(node)
	}
	size := 1 + len(node.Value)/bytesPerValue
	for _, child := range node.Content {
		childSize, err := c.measure(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		c.sizes[node] = size
	}
	return size, nil
}

func (c *aliasCounter) measureAlias(alias *yaml.Node) (int, error) {
	size, measured := c.sizes[alias.Alias]
	if !measured {
		const format = "aliases refer to themselves: &%s is nested or merged into itself; remove this alias"
		return 0, &SyntaxError{alias.Line, fmt.Sprintf(format, alias.Value)}
	}
	c.total += size
	if c.total > maxAliasValues {
		const format = "the file expands to more than is safe to read: its aliases expand to more than %d values; " +
			"look for aliases that repeat each other"
		return 0, &SyntaxError{alias.Line, fmt.Sprintf(format, maxAliasValues)}
	}
	return size, nil
}

// Resolve returns the node that an alias stands for, and any other node itself.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// Entry is a key of a mapping and its value. Neither is an alias.
type Entry struct {
	Key, Value *yaml.Node
}

// Entries lists a mapping's own entries, then those that "<<" adds to them.
// A key that is written twice is listed twice. An error is a *SyntaxError.
func Entries(mapping *yaml.Node) ([]Entry, error) {
	entries := make([]Entry, 0, len(mapping.Content)/2)
	var sources []*yaml.Node
	for i := 0; i < len(mapping.Content); i += 2 {
		key := Resolve(mapping.Content[i])
		value := Resolve(mapping.Content[i+1])
		switch {
		case key.Kind != yaml.ScalarNode:
			return nil, &SyntaxError{key.Line, "a key must be text; " + templateHint}
		case key.Tag != "!!merge":
			entries = append(entries, Entry{key, value})
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}
	if len(sources) == 0 {
		return entries, nil
	}
	return merge(entries, sources)
}

// merge adds the keys of each source that entries and earlier sources lack.
func merge(entries []Entry, sources []*yaml.Node) ([]Entry, error) {
	const own = -1
	setBy := map[string]int{}
	for _, entry := range entries {
		setBy[entry.Key.Value] = own
	}
	for i, source := range sources {
		if Resolve(source).Kind != yaml.MappingNode {
			return nil, &SyntaxError{source.Line, "<< takes a mapping or a list of mappings"}
		}
		merged, err := Entries(Resolve(source))
		if err != nil {
			return nil, err
		}
		for _, entry := range merged {
			if setter, set := setBy[entry.Key.Value]; !set || setter == i {
				setBy[entry.Key.Value] = i
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}
