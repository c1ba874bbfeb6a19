package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"slices"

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
	b := &Bundle{saved: saved{
		crds:    map[*apiextensionsv1.CustomResourceDefinition]kubeyaml.Object{},
		objects: map[*unstructured.Unstructured]kubeyaml.Object{},
		others:  map[string][]byte{},
	}}
	l := loader{fsys: root, bundle: b}
	l.readMetadata()
	l.readManifests()
	for _, f := range l.readFiles(testsDir) {
		b.saved.others[f.name] = f.data
	}
	if len(l.problems) == 0 {
		return b, nil
	}
	if b.CSV != nil {
		b.checkManifests(&l.problems, true)
	}
	if b.saved.annotations.File != "" {
		b.checkMetadata(&l.problems, true)
	}
	return nil, l.problems.sorted()
}

func findRoot(fsys fs.FS) (fs.FS, error) {
	// operator-sdk's config/ has a manifests/, which is the kustomization that a bundle is made from.
	if isKustomization(fsys, manifestsDir) && !exists(fsys, metadataDir) {
		return nil, errKustomization
	}
	if exists(fsys, manifestsDir) {
		return fsys, nil
	}
	entries, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return nil, err
	}
	var roots []string
	for _, entry := range entries {
		dir := entry.Name()
		isBundle := exists(fsys, path.Join(dir, manifestsDir)) && exists(fsys, path.Join(dir, metadataDir))
		if isBundle && !kubeyaml.Ignored(dir) {
			roots = append(roots, dir)
		}
	}
	switch len(roots) {
	case 0:
		if isKustomization(fsys, ".") || isKustomization(fsys, "default") {
			return nil, errKustomization
		}
		return nil, errors.New("not a bundle: it has no manifests directory; a bundle holds manifests/ and metadata/")
	case 1:
		return fs.Sub(fsys, roots[0])
	}
	return nil, fmt.Errorf("it holds %d bundles, %s to %s; name one of them", len(roots), roots[0], roots[len(roots)-1])
}

var errKustomization = errors.New("it is a kustomization, not a bundle; " +
	"make one with `kustomize build config/manifests | operator-sdk generate bundle`")

func isKustomization(fsys fs.FS, dir string) bool {
	return slices.ContainsFunc(kubeyaml.KustomizationNames(), func(name string) bool {
		return exists(fsys, path.Join(dir, name))
	})
}

func exists(fsys fs.FS, name string) bool {
	_, err := fs.Stat(fsys, name)
	return err == nil
}

// loader fills a bundle from its files, and goes on past those at fault.
type loader struct {
	fsys     fs.FS
	bundle   *Bundle
	problems Problems
	size     int64 // of the files read so far
}

type file struct {
	name string
	data []byte
}

// meantAsManifest tells a broken manifest from a README or a licence, which opm
// passes over too.
func (f file) meantAsManifest() bool {
	if kubeyaml.HasExtension(f.name) {
		return true
	}
	return path.Ext(f.name) != ".md" && bytes.Contains(f.data, []byte("apiVersion"))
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
		if err != nil {
			l.problems.add(Error, name, err)
			return nil
		}
		if info.IsDir() {
			l.problems.add(Error, name, errors.New("a link to a directory, which is not followed; copy its files here"))
		}
		if !info.Mode().IsRegular() {
			return nil
		}
		l.size += info.Size()
		if l.size > maxSize {
			return fmt.Errorf("the bundle passes the limit of %d MiB at %s", maxSize>>20, name)
		}
		data, err := fs.ReadFile(l.fsys, name)
		if err != nil {
			l.problems.add(Error, name, err)
			return nil
		}
		files = append(files, file{name, data})
		return nil
	})
	l.problems.add(Error, dir, err)
	return files
}

// parsedFile is the content of one file in manifests/.
type parsedFile struct {
	crds     []parsedCRD
	others   []kubeyaml.Object
	problems Problems
}

type parsedCRD struct {
	crd    *apiextensionsv1.CustomResourceDefinition
	source kubeyaml.Object
}

func parseFile(f file) parsedFile {
	var parsed parsedFile
	objects, err := kubeyaml.Parse(f.data, f.name)
	if err != nil && f.meantAsManifest() {
		parsed.problems.add(Error, f.name, err)
	}
	for _, object := range objects {
		if !crdv1.Is(object.Unstructured) {
			parsed.others = append(parsed.others, object)
			continue
		}
		crd, err := crdv1.Decode(object)
		if err != nil {
			parsed.problems.add(Error, f.name, err)
			continue
		}
		parsed.crds = append(parsed.crds, parsedCRD{crd, object})
	}
	return parsed
}

func (l *loader) readManifests() {
	files := l.readFiles(manifestsDir)
	parse := func(f file) (parsedFile, error) { return parseFile(f), nil }
	parsedFiles, _ := parallel.Map(runtime.GOMAXPROCS(0), files, parse)
	for _, parsed := range parsedFiles {
		l.addManifests(parsed)
	}
	if saved := l.bundle.saved; saved.csv.Unstructured == nil && !saved.incomplete {
		err := errors.New("no file holds a ClusterServiceVersion; a bundle needs exactly one")
		l.problems.add(Error, manifestsDir, err)
	}
}

func (l *loader) addManifests(parsed parsedFile) {
	b := l.bundle
	if len(parsed.problems) > 0 {
		l.problems = append(l.problems, parsed.problems...)
		b.saved.incomplete = true
	}
	for _, read := range parsed.crds {
		b.CRDs = append(b.CRDs, read.crd)
		b.saved.crds[read.crd] = read.source
	}
	for _, object := range parsed.others {
		if object.GetKind() == v1alpha1.ClusterServiceVersionKind {
			l.readCSV(object)
			continue
		}
		b.Objects = append(b.Objects, object.Unstructured)
		b.saved.objects[object.Unstructured] = object
	}
}

func (l *loader) readCSV(object kubeyaml.Object) {
	if first := l.bundle.saved.csv; first.Unstructured != nil {
		at := l.problems.at(object.Document(), "")
		at.refusef("a second ClusterServiceVersion, after the one at %s; a bundle holds exactly one", first.Position())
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
