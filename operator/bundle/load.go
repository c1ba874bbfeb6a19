package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/image/tarfs"
	"github.com/kreg-dev/kreg/internal/kube/crdv1"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// maxSize is the most that the files of a bundle may hold together, in bytes.
const maxSize = 128 << 20

// FromTar reads a bundle from a tar stream of its files, which may be gzipped.
func FromTar(r io.Reader) (*Bundle, error) {
	files, err := tarfs.Read(r, maxSize)
	if err != nil {
		return nil, err
	}
	return FromFS(files)
}

// FromImage reads a bundle from its image.
func FromImage(image v1.Image) (*Bundle, error) {
	files, err := tarfs.FromImage(image, maxSize, manifestsDir, metadataDir, testsDir)
	if err != nil {
		return nil, err
	}
	return FromFS(files)
}

// FromFS reads the bundle whose manifests and metadata directories are at the
// root of fsys, or in just one directory there. A file may hold 64 MiB, and all
// of them 128 MiB.
//
// It accepts a bundle that [Bundle.Validate] faults. But if a file cannot be
// understood, the error is a [Problems] of all that is wrong with the bundle.
func FromFS(fsys fs.FS) (*Bundle, error) {
	root, err := findRoot(fsys)
	if err != nil {
		return nil, err
	}
	l := loader{fsys: root, bundle: &Bundle{saved: saved{
		crds:    map[*apiextensionsv1.CustomResourceDefinition]kubeyaml.Object{},
		objects: map[*unstructured.Unstructured]kubeyaml.Object{},
		others:  map[string][]byte{},
	}}}
	l.readMetadata()
	l.readManifests()
	for _, f := range l.readFiles(testsDir) {
		l.bundle.saved.others[f.name] = f.data
	}
	if len(l.problems) == 0 {
		return l.bundle, nil
	}
	if l.bundle.CSV != nil {
		l.bundle.checkManifests(&l.problems, true)
	}
	if l.bundle.saved.annotations.File != "" {
		l.bundle.checkMetadata(&l.problems)
	}
	return nil, l.problems.sorted()
}

func findRoot(fsys fs.FS) (fs.FS, error) {
	if _, err := fs.Stat(fsys, manifestsDir); err == nil {
		return fsys, nil
	}
	entries, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return nil, err
	}
	var roots []string
	for _, entry := range entries {
		_, noManifests := fs.Stat(fsys, path.Join(entry.Name(), manifestsDir))
		_, noMetadata := fs.Stat(fsys, path.Join(entry.Name(), metadataDir))
		if noManifests == nil && noMetadata == nil && !kubeyaml.Ignored(entry.Name()) {
			roots = append(roots, entry.Name())
		}
	}
	switch len(roots) {
	case 0:
		return nil, errors.New("not a bundle: it has no manifests directory; a bundle holds manifests/ and metadata/")
	case 1:
		return fs.Sub(fsys, roots[0])
	}
	return nil, fmt.Errorf("it holds %d bundles, %s to %s; name one of them", len(roots), roots[0], roots[len(roots)-1])
}

type loader struct {
	fsys     fs.FS
	bundle   *Bundle
	problems Problems
	size     int64
}

type file struct {
	name string
	data []byte
}

// meantAsManifest tells a broken manifest from a README or a licence, which opm
// passes over too.
func (f file) meantAsManifest() bool {
	return kubeyaml.HasExtension(f.name) || path.Ext(f.name) != ".md" && bytes.Contains(f.data, []byte("apiVersion"))
}

// readFiles returns the files below dir, which need not exist.
func (l *loader) readFiles(dir string) []file {
	var files []file
	err := fs.WalkDir(l.fsys, dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == dir && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case kubeyaml.Ignored(name) && entry.IsDir():
			return fs.SkipDir
		case kubeyaml.Ignored(name) || entry.IsDir():
			return nil
		}
		info, err := fs.Stat(l.fsys, name)
		if err != nil || !info.Mode().IsRegular() {
			l.problems.add(Error, name, err)
			return nil
		}
		if l.size += info.Size(); l.size > maxSize {
			return fmt.Errorf("the bundle passes the limit of %d MiB at %s", maxSize>>20, name)
		}
		if data, err := fs.ReadFile(l.fsys, name); err != nil {
			l.problems.add(Error, name, err)
		} else {
			files = append(files, file{name, data})
		}
		return nil
	})
	l.problems.add(Error, dir, err)
	return files
}

// parsedFile is the content of one file in manifests/.
type parsedFile struct {
	crds     []*apiextensionsv1.CustomResourceDefinition
	crdFrom  []kubeyaml.Object
	others   []kubeyaml.Object
	problems Problems
}

func parseFile(f file) (parsed parsedFile) {
	objects, err := kubeyaml.Parse(f.data, f.name)
	if err != nil && f.meantAsManifest() {
		parsed.problems.add(Error, f.name, err)
	}
	for _, object := range objects {
		if !crdv1.Is(object.Unstructured) {
			parsed.others = append(parsed.others, object)
		} else if crd, err := crdv1.Decode(object); err != nil {
			parsed.problems.add(Error, f.name, err)
		} else {
			parsed.crds, parsed.crdFrom = append(parsed.crds, crd), append(parsed.crdFrom, object)
		}
	}
	return parsed
}

func (l *loader) readManifests() {
	parsed, _ := parallel.Map(runtime.GOMAXPROCS(0), l.readFiles(manifestsDir), func(f file) (parsedFile, error) { return parseFile(f), nil })
	b := l.bundle
	for _, p := range parsed {
		l.problems = append(l.problems, p.problems...)
		b.saved.incomplete = b.saved.incomplete || len(p.problems) > 0
		for i, crd := range p.crds {
			b.CRDs, b.saved.crds[crd] = append(b.CRDs, crd), p.crdFrom[i]
		}
		for _, object := range p.others {
			if object.GetKind() == v1alpha1.ClusterServiceVersionKind {
				l.readCSV(object)
			} else {
				b.Objects, b.saved.objects[object.Unstructured] = append(b.Objects, object.Unstructured), object
			}
		}
	}
	if b.saved.csv.Unstructured == nil && !b.saved.incomplete {
		l.problems.add(Error, manifestsDir, errors.New("no file holds a ClusterServiceVersion; a bundle needs exactly one"))
	}
}

func (l *loader) readCSV(object kubeyaml.Object) {
	if first := l.bundle.saved.csv; first.Unstructured != nil {
		l.problems.at(object.Document(), "").refusef("a second ClusterServiceVersion, after the one at %s; a bundle holds exactly one", first.Position())
		return
	}
	l.bundle.saved.csv = object
	csv := &v1alpha1.ClusterServiceVersion{}
	if err := object.Decode(csv); err != nil {
		l.problems.add(Error, object.File, err)
		return
	}
	l.bundle.CSV = csv
}
