// Package manifest reads Kubernetes objects as people save them, and writes
// them as YAML.
//
// Input may be YAML or JSON, with several documents, Lists, comments, anchors,
// CRLF line ends and a byte order mark. Values mean what they mean to kubectl.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Object is a Kubernetes object and the place it was read from.
type Object struct {
	*unstructured.Unstructured
	File string
	Line int
}

// Position returns "file:line".
func (o Object) Position() string { return fmt.Sprintf("%s:%d", o.File, o.Line) }

// Decode fills a typed object, ignoring fields that the type lacks. A failure
// is an *Error.
func (o Object) Decode(into any) error {
	return Document{Value: o.Object, File: o.File, Line: o.Line}.Decode(into)
}

// Unstructured returns the objects without their positions.
func Unstructured(objects []Object) []*unstructured.Unstructured {
	bare := make([]*unstructured.Unstructured, len(objects))
	for i, o := range objects {
		bare[i] = o.Unstructured
	}
	return bare
}

// Error is a fault in a file. Line and Field are zero when they are not known.
type Error struct {
	File    string
	Line    int
	Field   string
	Message string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place = fmt.Sprintf("%s:%d", place, e.Line)
	}
	if e.Field != "" {
		place += ": " + e.Field
	}
	return place + ": " + e.Message
}

// Decode fills a typed value, matching field names by case and ignoring
// fields that the type lacks. A failure is an *Error.
func (d Document) Decode(into any) error {
	data, err := json.Marshal(d.Value)
	if err == nil {
		err = kjson.Unmarshal(data, into)
	}
	if err == nil {
		return nil
	}
	fault := &Error{File: d.File, Line: d.Line, Message: err.Error()}
	// Kubernetes' decoder has error types of its own, so the standard one is
	// asked for the field.
	var mismatch *json.UnmarshalTypeError
	if errors.As(err, &mismatch) || errors.As(json.Unmarshal(data, into), &mismatch) {
		fault.Field = mismatch.Field
		fault.Message = describeMismatch(mismatch)
	}
	return fault
}

func describeMismatch(e *json.UnmarshalTypeError) string {
	got, _, _ := strings.Cut(e.Value, " ")
	if e.Type.Kind() == reflect.String && (got == "number" || got == "bool") {
		return fmt.Sprintf("want a string, got a %s; put the value in quotes", got)
	}
	want := "a whole number"
	switch e.Type.Kind() {
	case reflect.String:
		want = "a string"
	case reflect.Bool:
		want = "true or false"
	case reflect.Slice:
		want = "a list"
	case reflect.Map, reflect.Struct:
		want = "a mapping"
	case reflect.Float32, reflect.Float64:
		want = "a number"
	}
	return fmt.Sprintf("want %s, got %s", want, e.Value)
}

// objects returns the objects in a document: itself, or the items of a List.
func (d Document) objects() ([]Object, error) {
	fields, _ := d.Value.(map[string]any)
	u := &unstructured.Unstructured{Object: fields}
	items, isList := d.Value.([]any)
	if raw, ok := fields["items"]; ok && strings.HasSuffix(u.GetKind(), "List") {
		items, isList = raw.([]any)
		isList = isList || raw == nil
	}
	if !isList {
		if u.GetAPIVersion() == "" || u.GetKind() == "" {
			return nil, &Error{File: d.File, Line: d.Line, Message: "not a Kubernetes object: it needs both apiVersion and kind"}
		}
		return []Object{{Unstructured: u, File: d.File, Line: d.Line}}, nil
	}

	var all []Object
	for i, item := range items {
		// The API server leaves the type out of the items of a typed list.
		if m, ok := item.(map[string]any); ok && fields != nil && m["kind"] == nil && m["apiVersion"] == nil {
			m["apiVersion"], m["kind"] = u.GetAPIVersion(), strings.TrimSuffix(u.GetKind(), "List")
		}
		inner := Document{Value: item, File: d.File, Line: d.Line}
		if i < len(d.itemLines) {
			inner.Line = d.itemLines[i]
		}
		objects, err := inner.objects()
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}
