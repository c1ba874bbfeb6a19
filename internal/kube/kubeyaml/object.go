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

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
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
	return yamlfile.Problem{File: e.File, Line: e.Line, Path: e.Field, Message: e.Message}.Error()
}

// objects returns the objects in a document: itself, or the items of a List.
func (d Document) objects() ([]Object, error) {
	fields, _ := d.Value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	items, isList := d.items(object.GetKind())
	if !isList {
		if object.GetAPIVersion() == "" || object.GetKind() == "" {
			const message = "not a Kubernetes object: it needs both apiVersion and kind"
			return nil, &Error{File: d.File, Line: d.Line, Message: message}
		}
		return []Object{{Unstructured: object, File: d.File, Line: d.Line, tree: d.tree}}, nil
	}

	docs := make([]Document, len(items))
	for i, item := range items {
		if fields != nil {
			inheritType(item, object)
		}
		docs[i] = Document{Value: item, File: d.File, Line: d.Line, tree: d.tree.item(i)}
		if i < len(d.itemLines) {
			docs[i].Line = d.itemLines[i]
		}
	}
	return flatten(docs)
}

// items returns the items of a document that is a bare sequence or a List.
func (d Document) items(kind string) (items []any, isList bool) {
	fields, _ := d.Value.(map[string]any)
	value, hasItems := fields["items"]
	if !hasItems || !strings.HasSuffix(kind, "List") {
		items, isList = d.Value.([]any)
		return items, isList
	}
	items, isList = value.([]any)
	return items, isList || value == nil
}

// inheritType gives an item the type that the API server leaves out of the items
// of a typed list.
func inheritType(item any, list *unstructured.Unstructured) {
	fields, ok := item.(map[string]any)
	if ok && fields["kind"] == nil && fields["apiVersion"] == nil {
		fields["apiVersion"] = list.GetAPIVersion()
		fields["kind"] = strings.TrimSuffix(list.GetKind(), "List")
	}
}
