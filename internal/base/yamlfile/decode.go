package yamlfile

import (
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Shorthand is a struct that may be written as one scalar, which is then the
// value of the key that it names.
type Shorthand interface {
	ShorthandKey() string
}

func (f *File) decode(node *yaml.Node, v reflect.Value, path string) {
	node = Resolve(node)
	if isNull(node) {
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *node
		return
	case encoding.TextUnmarshaler:
		f.decodeScalar(node, v, path)
		return
	case yaml.Unmarshaler:
		f.delegate(node, v, path)
		return
	case Shorthand:
		if node.Kind == yaml.ScalarNode {
			key := &yaml.Node{Kind: yaml.ScalarNode, Value: target.ShorthandKey(), Line: node.Line}
			node = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, node}, Line: node.Line}
		}
	}
	switch v.Kind() {
	case reflect.Struct:
		f.decodeStruct(node, v, path)
	case reflect.Map:
		f.decodeMap(node, v, path)
	case reflect.Slice:
		f.decodeSlice(node, v, path)
	case reflect.Interface:
		f.delegate(node, v, path)
	default:
		f.decodeScalar(node, v, path)
	}
}

// delegate leaves a value of no fixed shape to the YAML library.
func (f *File) delegate(node *yaml.Node, v reflect.Value, path string) {
	if err := node.Decode(v.Addr().Interface()); err != nil {
		f.report(node, path, "%v", err)
	}
}

// decodeSlice also takes one scalar for a list of one.
func (f *File) decodeSlice(node *yaml.Node, v reflect.Value, path string) {
	items := node.Content
	if node.Kind == yaml.ScalarNode {
		items = []*yaml.Node{node}
		f.scalarLists[path] = true
	} else if !f.expect(node, yaml.SequenceNode, path) {
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		f.lines[itemPath] = item.Line
		f.decode(item, v.Index(i), itemPath)
	}
}

func (f *File) decodeScalar(node *yaml.Node, v reflect.Value, path string) {
	if !f.expect(node, yaml.ScalarNode, path) {
		return
	}
	text := node.Value
	if f.Expand != nil {
		expanded, err := f.Expand(path, text)
		if err != nil {
			f.report(node, path, "%v", err)
			return
		}
		text = expanded
	}
	if text == "" && v.Kind() != reflect.String {
		return
	}
	if err := setScalar(v, text); err != nil {
		f.report(node, path, "%v", err)
	}
}

func setScalar(v reflect.Value, text string) error {
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		d, err := time.ParseDuration(text)
		if err != nil {
			return fmt.Errorf("%q is not a duration; write one like 90s or 5m", text)
		}
		*target = d
		return nil
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			v.SetBool(true)
		case "false", "no", "off":
			v.SetBool(false)
		default:
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case v.CanInt():
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		v.SetInt(n)
	case v.CanFloat():
		n, err := strconv.ParseFloat(strings.TrimSpace(text), v.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a number", text)
		}
		v.SetFloat(n)
	default:
		return fmt.Errorf("cannot be read into a Go %s", v.Type())
	}
	return nil
}

func (f *File) expect(node *yaml.Node, kind yaml.Kind, path string) bool {
	if node.Kind != kind {
		f.report(node, path, "expected %s, found %s", describe(kind), describe(node.Kind))
	}
	return node.Kind == kind
}

func (f *File) report(node *yaml.Node, path, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	f.problems = append(f.problems, Problem{File: f.name, Line: node.Line, Path: path, Message: message})
}

func describe(kind yaml.Kind) string {
	switch kind {
	case yaml.MappingNode:
		return `"key: value" lines`
	case yaml.SequenceNode:
		return `a list ("- item" lines)`
	default:
		return "a single value"
	}
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}
