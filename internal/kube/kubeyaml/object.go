// Package kubeyaml reads Kubernetes objects as people save them, and writes
// them as YAML.
//
// Input may be YAML or JSON, with several documents, Lists, comments, anchors,
// CRLF line ends and a byte order mark. Values mean what they mean to kubectl.
package kubeyaml

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is a Kubernetes object and the place it was read from.
type Object struct {
	*unstructured.Unstructured
	File string
	Line int

	tree syntaxTree
}

// Position returns "file:line".
func (o Object) Position() string { return fmt.Sprintf("%s:%d", o.File, o.Line) }

// Decode is [Document.Decode] for an object.
func (o Object) Decode(into any) error { return o.Document().Decode(into) }

// Document returns the object as a document.
func (o Object) Document() Document {
	return Document{Value: o.Object, File: o.File, Line: o.Line, tree: o.tree}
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
		return []Object{{Unstructured: u, File: d.File, Line: d.Line, tree: d.tree}}, nil
	}

	var all []Object
	for i, item := range items {
		// The API server leaves the type out of the items of a typed list.
		if m, ok := item.(map[string]any); ok && fields != nil && m["kind"] == nil && m["apiVersion"] == nil {
			m["apiVersion"], m["kind"] = u.GetAPIVersion(), strings.TrimSuffix(u.GetKind(), "List")
		}
		inner := Document{Value: item, File: d.File, Line: d.Line, tree: d.tree.item(i)}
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
