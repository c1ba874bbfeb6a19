package kubeyaml

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Decode fills a typed value, matching field names by case and ignoring fields
// that the type lacks. A failure joins an *Error for each field at fault.
func (d Document) Decode(into any) error {
	err := unmarshal(d.Value, into)
	if err == nil {
		return nil
	}
	check := typeCheck{doc: d}
	check.value(d.Value, reflect.TypeOf(into), "")
	if len(check.mismatches) == 0 {
		return &Error{File: d.File, Line: d.Line, Message: err.Error()}
	}
	return errors.Join(check.mismatches...)
}

// DecodeStrict is like Decode, but a field that the type lacks is a fault too.
func (d Document) DecodeStrict(into any) error {
	faults := d.UnknownFields(into)
	faults = append(faults, d.Decode(into))
	return errors.Join(faults...)
}

// UnknownFields returns an *Error for each field that the type of into lacks.
func (d Document) UnknownFields(into any) []error {
	check := typeCheck{doc: d}
	check.value(d.Value, reflect.TypeOf(into), "")
	return check.unknown
}

func unmarshal(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(data, into)
}

// typeCheck compares a value with a Go type. The JSON decoder stops at the
// first fault, and names neither list indexes nor the field of a bad quantity.
type typeCheck struct {
	doc                 Document
	mismatches, unknown []error
}

func (c *typeCheck) fault(field, message string) error {
	return &Error{File: c.doc.File, Line: c.doc.LineOf(field), Field: strings.TrimPrefix(field, "."), Message: message}
}

func (c *typeCheck) value(value any, t reflect.Type, field string) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	custom := decodesItself(t)
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	switch {
	case !custom && isMap && t.Kind() == reflect.Struct:
		known := jsonFields(t)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if inner, ok := known[key]; ok {
				c.value(fields[key], inner, field+"."+key)
			} else {
				c.unknown = append(c.unknown, c.fault(field+"."+key, "unknown field"))
			}
		}
	case !custom && isMap && t.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			c.value(fields[key], t.Elem(), field+"["+key+"]")
		}
	case !custom && isList && t.Kind() == reflect.Slice:
		for i, item := range items {
			c.value(item, t.Elem(), fmt.Sprintf("%s[%d]", field, i))
		}
	default:
		if err := unmarshal(value, reflect.New(t).Interface()); err != nil {
			c.mismatches = append(c.mismatches, c.fault(field, describeMismatch(value, t, err)))
		}
	}
}

func jsonFields(t reflect.Type) map[string]reflect.Type {
	known := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct {
			maps.Copy(known, jsonFields(field.Type))
		} else if name != "" && name != "-" {
			known[name] = field.Type
		}
	}
	return known
}

func decodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func describeMismatch(value any, t reflect.Type, err error) string {
	want := describeKind(t.Kind())
	got := describeKind(reflect.TypeOf(value).Kind())
	switch {
	case want == got || decodesItself(t):
		return err.Error()
	case t == reflect.TypeFor[[]byte]():
		return "want base64 text"
	case want == "a string" && (got == "a number" || got == "a boolean"):
		return fmt.Sprintf("want a string, got %s; put the value in quotes", got)
	}
	return fmt.Sprintf("want %s, got %s", want, got)
}

func describeKind(kind reflect.Kind) string {
	switch kind {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "a boolean"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a mapping"
	}
	return "a number"
}
