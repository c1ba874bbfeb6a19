package kubeyaml

import (
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Marshal returns one object as YAML, with its keys sorted.
func Marshal(object *unstructured.Unstructured) ([]byte, error) {
	var e emitter
	e.value(object.Object, 0)
	if e.err != nil {
		return nil, fmt.Errorf("encoding %s %s: %w", object.GetKind(), object.GetName(), e.err)
	}
	return append(e.Bytes(), '\n'), nil
}

// Write writes the objects as one YAML stream.
func Write(w io.Writer, objects []*unstructured.Unstructured) error {
	documents, err := marshalAll(objects)
	if err != nil {
		return err
	}
	for _, data := range documents {
		if _, err := fmt.Fprintf(w, "---\n%s", data); err != nil {
			return err
		}
	}
	return nil
}

func marshalAll(objects []*unstructured.Unstructured) ([][]byte, error) {
	documents := make([][]byte, len(objects))
	for i, object := range objects {
		data, err := Marshal(object)
		if err != nil {
			return nil, err
		}
		documents[i] = data
	}
	return documents, nil
}

// FromTyped turns a pointer to a typed object, whose TypeMeta is set, into a
// manifest. The status is left out, since it is the cluster's to write.
func FromTyped(typed any) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, fmt.Errorf("encoding %T: %w", typed, err)
	}
	delete(fields, "status")
	return &unstructured.Unstructured{Object: fields}, nil
}
