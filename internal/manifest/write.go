package manifest

import (
	"fmt"
	"io"
	goruntime "runtime"

	"go.yaml.in/yaml/v2"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Marshal returns one object as YAML, with its keys sorted. It uses the encoder
// under kubectl, which quotes whatever YAML 1.1 would take for another type.
func Marshal(object *unstructured.Unstructured) ([]byte, error) {
	data, err := yaml.Marshal(object.Object)
	if err != nil {
		return nil, fmt.Errorf("encoding %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return data, nil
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
	var workers errgroup.Group
	workers.SetLimit(goruntime.GOMAXPROCS(0))
	for i, object := range objects {
		workers.Go(func() (err error) {
			documents[i], err = Marshal(object)
			return err
		})
	}
	return documents, workers.Wait()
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
