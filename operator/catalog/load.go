package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"

	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

const shownFaults = 10

// Load reads the YAML and JSON files of a file-based catalog, at any depth.
// It leaves out what .indexignore files exclude, hidden files and editors'
// backups. Every other file must parse, as opm demands, and the error names
// those that do not. A file may hold 64 MiB.
func Load(fsys fs.FS) (*Catalog, error) {
	files, err := catalogFiles(fsys)
	if err != nil {
		return nil, err
	}
	parsed, faults := parallel.Map(runtime.GOMAXPROCS(0), files, func(name string) (part Catalog, err error) {
		if err = part.loadFile(fsys, name); err != nil && !kubeyaml.HasExtension(name) {
			err = fmt.Errorf("%w; if the file is no part of the catalog, name it in %s", err, ignoreFile)
		}
		return part, err
	})
	faults = slices.DeleteFunc(faults, func(err error) bool { return err == nil })
	if len(faults) > shownFaults+1 {
		faults = append(faults[:shownFaults], fmt.Errorf("and %d more files; is this a catalog's directory?", len(faults)-shownFaults))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	c := &Catalog{}
	for i := range parsed {
		c.Merge(&parsed[i])
	}
	return c, nil
}

func (c *Catalog) loadFile(fsys fs.FS, name string) error {
	// Opening a pipe would block.
	if info, err := fs.Stat(fsys, name); err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", name)
	}
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := kubeyaml.ReadAll(file, name)
	if err != nil {
		return err
	}
	blobs, err := parseBlobs(data, name)
	if err != nil {
		return err
	}
	return c.decode(blobs)
}

// blob is one undecoded object of a catalog, and where it was read.
type blob struct {
	header
	data  []byte
	place string
}

func parseBlobs(data []byte, name string) ([]blob, error) {
	documents, err := kubeyaml.Documents(data, name)
	if err != nil {
		return nil, err
	}
	blobs := make([]blob, len(documents))
	for i, document := range documents {
		data, err := marshal(document.Value)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, document.Line, err)
		}
		if blobs[i], err = newBlob(data, fmt.Sprintf("%s:%d", name, document.Line)); err != nil {
			return nil, err
		}
	}
	return blobs, nil
}

func newBlob(data []byte, place string) (blob, error) {
	b := blob{data: data, place: place}
	if err := json.Unmarshal(data, &b.header); err != nil {
		return b, fmt.Errorf("%s: %w", place, plainJSONError(err))
	}
	if b.Schema == "" {
		return b, fmt.Errorf("%s: not a catalog blob: it has no schema, such as olm.package, olm.channel or olm.bundle", place)
	}
	return b, nil
}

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
		return fmt.Errorf("%s: %s: %w", b.place, b.Schema, plainJSONError(err))
	}
	*list = append(*list, value)
	return nil
}
