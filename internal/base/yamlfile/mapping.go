package yamlfile

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type entry struct{ key, value *yaml.Node }

func (f *File) decodeStruct(node *yaml.Node, v reflect.Value, path string) {
	fields := Keys(v.Type())
	for _, e := range f.entries(node, path, 0) {
		key := e.key.Value
		if field, ok := fields[key]; ok {
			f.decode(e.value, v.FieldByIndex(field.Index), f.enter(path, e.key))
			continue
		}
		if path == "" && strings.HasPrefix(key, "x-") {
			continue
		}
		known := slices.Sorted(maps.Keys(fields))
		if guess := Closest(key, known); guess != "" {
			f.report(e.key, path, "unknown key %q; did you mean %q?", key, guess)
		} else {
			f.report(e.key, path, "unknown key %q; the keys here are %s", key, strings.Join(known, ", "))
		}
	}
}

func (f *File) decodeMap(node *yaml.Node, v reflect.Value, path string) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range f.entries(node, path, 0) {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := setScalar(key, e.key.Value); err != nil {
			f.report(e.key, path, "%v", err)
			continue
		}
		f.decode(e.value, value, f.enter(path, e.key))
		v.SetMapIndex(key, value)
	}
}

// enter returns the path of key under parent, and remembers its line.
func (f *File) enter(parent string, key *yaml.Node) string {
	path := key.Value
	if parent != "" {
		path = parent + "." + key.Value
	}
	f.lines[path] = key.Line
	return path
}

// entries lists a mapping's own entries, then those that "<<" merges into it.
func (f *File) entries(node *yaml.Node, path string, depth int) []entry {
	if depth > maxDepth {
		f.report(node, path, "an anchor is merged into itself; remove that <<")
		f.visited = maxValues
	}
	if !f.spend(node) || !f.expect(node, yaml.MappingNode, path) {
		return nil
	}
	var own, merged []entry
	seen := map[string]int{}
	for i := 0; i < len(node.Content) && f.spend(node); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		switch {
		case key.Tag == "!!merge":
			sources := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				sources = value.Content
			}
			for _, source := range sources {
				merged = append(merged, f.entries(resolve(source), path, depth+1)...)
			}
		case !f.expect(key, yaml.ScalarNode, path):
		case seen[key.Value] != 0:
			f.report(key, path, "key %q is already set on line %d; remove one of them", key.Value, seen[key.Value])
		default:
			seen[key.Value] = key.Line
			own = append(own, entry{key, value})
		}
	}
	for _, e := range merged {
		if seen[e.key.Value] == 0 {
			seen[e.key.Value] = e.key.Line
			own = append(own, e)
		}
	}
	return own
}

// Keys returns the fields of a struct type by their YAML keys, including those
// of structs tagged ",inline".
func Keys(t reflect.Type) map[string]reflect.StructField {
	keys := map[string]reflect.StructField{}
	for field := range t.Fields() {
		key, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case key == "-" || !field.IsExported():
		case options == "inline":
			for key, inner := range Keys(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				keys[key] = inner
			}
		default:
			keys[cmp.Or(key, strings.ToLower(field.Name))] = field
		}
	}
	return keys
}
