package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/image/layer"
	"github.com/kreg-dev/kreg/internal/kube/crdv1"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// Image returns the bundle's image, without validating the bundle. It holds the
// files of [Bundle.FS], and its digest does not depend on when or where it was
// built, or on how the manifests were formatted and split into files.
func (b *Bundle) Image() (v1.Image, error) {
	files, err := b.files()
	if err != nil {
		return nil, err
	}
	var entries []layer.File
	for name, data := range files {
		entries = append(entries, layer.File{Path: name, Data: data})
	}
	content, err := layer.New(entries...)
	if err != nil {
		return nil, err
	}
	// The image holds no program, and nodes of any architecture unpack it.
	platform := v1.Platform{OS: "linux", Architecture: "amd64"}
	return layer.Image(platform, v1.Config{Labels: b.labels()}, content)
}

// FS returns the bundle's files in the one form that every OLM tool reads: a
// flat manifests directory with one object in each file.
func (b *Bundle) FS() (fs.FS, error) {
	files, err := b.files()
	if err != nil {
		return nil, err
	}
	fsys := fstest.MapFS{}
	for name, data := range files {
		fsys[name] = &fstest.MapFile{Data: data, Mode: 0o644}
	}
	return fsys, nil
}

func (b *Bundle) files() (map[string][]byte, error) {
	objects, err := b.manifests()
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	maps.Copy(files, b.saved.others)
	for i, name := range kubeyaml.FileNames(objects) {
		data, err := kubeyaml.Marshal(objects[i])
		if err != nil {
			return nil, err
		}
		files[path.Join(manifestsDir, name)] = data
	}
	for name, document := range b.metadataDocuments() {
		data, err := yaml.Marshal(document)
		if err != nil {
			return nil, fmt.Errorf("encoding %s: %w", name, err)
		}
		files[name] = data
	}
	return files, nil
}

// metadataDocuments returns the content of each file in metadata/, by its path.
func (b *Bundle) metadataDocuments() map[string]any {
	documents := map[string]any{annotationsFile: annotationsDocument{b.labels()}}
	if len(b.Dependencies) > 0 {
		documents[dependenciesFile] = listsDocument{Dependencies: b.Dependencies}
	}
	if len(b.Properties) > 0 {
		documents[propertiesFile] = listsDocument{Properties: b.Properties}
	}
	return documents
}

func (b *Bundle) manifests() ([]*unstructured.Unstructured, error) {
	csv, err := b.csvManifest()
	if err != nil {
		return nil, err
	}
	objects := []*unstructured.Unstructured{csv}
	for _, crd := range b.CRDs {
		object, err := crdManifest(crd)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return slices.Concat(objects, b.Objects), nil
}

// csvManifest prefers the CSV as it was read, which may have fields newer than
// the Go type, unless the caller has changed it since.
func (b *Bundle) csvManifest() (*unstructured.Unstructured, error) {
	if b.CSV == nil {
		return nil, errors.New("the bundle has no CSV")
	}
	if read := b.saved.csv; read.Unstructured != nil {
		var unchanged v1alpha1.ClusterServiceVersion
		err := read.Decode(&unchanged)
		if err == nil && equality.Semantic.DeepEqual(&unchanged, b.CSV) {
			return read.Unstructured, nil
		}
	}
	csv := *b.CSV
	csv.APIVersion = v1alpha1.ClusterServiceVersionAPIVersion
	csv.Kind = v1alpha1.ClusterServiceVersionKind
	return kubeyaml.FromTyped(&csv)
}

func crdManifest(crd *apiextensionsv1.CustomResourceDefinition) (*unstructured.Unstructured, error) {
	typed := *crd
	typed.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(crdv1.Kind))
	return kubeyaml.FromTyped(&typed)
}
