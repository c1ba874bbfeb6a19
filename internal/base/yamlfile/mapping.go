package yamlfile

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (f *File) decodeStruct(node *yaml.Node, v reflect.Value, path string) {
	fields := Keys(v.Type())
	for _, entry := range f.distinctEntries(node, path) {
		field, known := fields[entry.Key.Value]
		isExtension := path == "" && strings.HasPrefix(entry.Key.Value, "x-")
		switch {
		case known:
			f.decode(entry.Value, v.FieldByIndex(field.Index), f.enter(path, entry.Key))
		case !isExtension:
			f.reportUnknownKey(entry.Key, path, slices.Sorted(maps.Keys(fields)))
		}
	}
}

func (f *File) reportUnknownKey(key *yaml.Node, path string, known []string) {
	if guess := Closest(key.Value, known); guess != "" {
		f.report(key, path, "unknown key %q; did you mean %q?", key.Value, guess)
		return
	}
	f.report(key, path, "unknown key %q; the keys here are %s", key.Value, strings.Join(known, ", "))
}

func (f *File) decodeMap(node *yaml.Node, v reflect.Value, path string) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, entry := range f.distinctEntries(node, path) {
		key := reflect.New(v.Type().Key()).Elem()
		if err := setScalar(key, entry.Key.Value); err != nil {
			f.report(entry.Key, path, "%v", err)
			continue
		}
		value := reflect.New(v.Type().Elem()).Elem()
		f.decode(entry.Value, value, f.enter(path, entry.Key))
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

// distinctEntries lists a mapping's entries, and reports those that repeat a key.
func (f *File) distinctEntries(node *yaml.Node, path string) []Entry {
	if !f.expect(node, yaml.MappingNode, path) {
		return nil
	}
	entries, err := Entries(node)
	if err != nil {
		f.problems = append(f.problems, f.syntaxProblem(path, err))
		return nil
	}
	var distinct []Entry
	lines := map[string]int{}
	for _, entry := range entries {
		key := entry.Key
		if line, repeated := lines[key.Value]; repeated {
			f.report(key, path, "key %q is already set on line %d; remove one of them", key.Value, line)
			continue
		}
		lines[key.Value] = key.Line
		distinct = append(distinct, entry)
	}
	return distinct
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
