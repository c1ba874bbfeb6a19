package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"

	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/operator/internal/property"
)

const (
	shownFaults = 10
	// maxFileSize leaves room for a whole public catalog in one file, as `opm render` prints it.
	maxFileSize = 512 << 20
)

// Load reads the YAML and JSON files of a file-based catalog, at any depth.
// It leaves out what .indexignore files exclude, hidden files and editors'
// backups. Every other file must parse, as opm demands, and the error names
// those that do not. A file may hold 512 MiB.
func Load(fsys fs.FS) (*Catalog, error) {
	files, err := catalogFiles(fsys)
	if err != nil {
		return nil, err
	}
	parts, faults := parallel.Map(runtime.GOMAXPROCS(0), files, func(name string) (*Catalog, error) {
		part, err := loadFile(fsys, name)
		if err != nil && !kubeyaml.HasExtension(name) {
			return nil, fmt.Errorf("%w; if the file is no part of the catalog, name it in %s", err, ignoreFile)
		}
		return part, err
	})
	if err := joinFaults(faults); err != nil {
		return nil, err
	}
	c := &Catalog{}
	for _, part := range parts {
		c.Merge(part)
	}
	return c, nil
}

// joinFaults spells out the first of the errors that are not nil, and counts the rest.
func joinFaults(faults []error) error {
	faults = slices.DeleteFunc(faults, func(err error) bool { return err == nil })
	if hidden := len(faults) - shownFaults; hidden > 1 {
		rest := fmt.Errorf("and %d more files; is this a catalog's directory?", hidden)
		faults = append(faults[:shownFaults], rest)
	}
	return errors.Join(faults...)
}

func loadFile(fsys fs.FS, name string) (*Catalog, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	// Opening a pipe would block.
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	blobs, err := readBlobs(file, name)
	if err != nil {
		return nil, err
	}
	c := &Catalog{}
	if err := c.decode(blobs); err != nil {
		return nil, err
	}
	return c, nil
}

// blob is one undecoded object of a catalog, and where it was read.
type blob struct {
	header
	data  []byte
	place string
}

func readBlobs(r io.Reader, name string) ([]blob, error) {
	documents, err := kubeyaml.ReadDocuments(r, name, maxFileSize)
	if err != nil {
		return nil, err
	}
	blobs := make([]blob, len(documents))
	for i, document := range documents {
		place := fmt.Sprintf("%s:%d", name, document.Line)
		encoded, err := marshal(document.Value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		b, err := newBlob(encoded, place)
		if err != nil {
			return nil, err
		}
		blobs[i] = b
	}
	return blobs, nil
}

func newBlob(data []byte, place string) (blob, error) {
	b := blob{data: data, place: place}
	if err := json.Unmarshal(data, &b.header); err != nil {
		return blob{}, fmt.Errorf("%s: %w", place, property.PlainJSONError(err))
	}
	if b.Schema == "" {
		const cause = "it has no schema, such as olm.package, olm.channel or olm.bundle"
		return blob{}, fmt.Errorf("%s: not a catalog blob: %s", place, cause)
	}
	return b, nil
}

// decode adds the blobs to c, and reports each one that does not fit its schema.
func (c *Catalog) decode(blobs []blob) error {
	var faults []error
	for _, b := range blobs {
		var err error
		switch b.Schema {
		case schemaPackage:
			err = appendDecoded(&c.Packages, b)
		case schemaChannel:
			err = appendDecoded(&c.Channels, b)
		case schemaBundle:
			err = appendDecoded(&c.Bundles, b)
		case schemaDeprecations:
			err = appendDecoded(&c.Deprecations, b)
		default:
			c.Others = append(c.Others, b.data)
		}
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

func appendDecoded[T any](list *[]T, b blob) error {
	var value T
	if err := json.Unmarshal(b.data, &value); err != nil {
		return fmt.Errorf("%s: %s: %w", b.place, b.Schema, property.PlainJSONError(err))
	}
	*list = append(*list, value)
	return nil
}
