package kubeyaml

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Parse returns the objects in data, with Lists flattened. The name appears in
// positions and errors. A failure is an *Error.
func Parse(data []byte, name string) ([]Object, error) {
	docs, err := Documents(data, name)
	if err != nil {
		return nil, err
	}
	return flatten(docs)
}

func flatten(docs []Document) ([]Object, error) {
	var all []Object
	for _, doc := range docs {
		objects, err := doc.objects()
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

// Read is Parse for a stream. It stops reading at MaxFileSize.
func Read(r io.Reader, name string) ([]Object, error) {
	data, err := ReadAll(r, name)
	if err != nil {
		return nil, err
	}
	return Parse(data, name)
}

// ReadAll returns the bytes of a stream, or an error past MaxFileSize.
func ReadAll(r io.Reader, name string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if len(data) > MaxFileSize {
		return nil, tooLarge(name)
	}
	return data, nil
}

// ReadPath returns the objects in a file, or in the files below a directory in
// the order of their names. It reports every file that is at fault.
//
// In a directory it passes over what usually lies beside manifests: the names
// of Ignored, documents that are not meant as objects (a chart's values, say),
// and files that hold no valid objects and are not named .yaml, .yml or .json.
func ReadPath(name string) ([]Object, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return Read(file, name)
	}
	return readDir(name)
}

// Ignored reports whether a file or directory is hidden, or is a leftover of an
// editor, a merge or a file manager.
func Ignored(name string) bool {
	base := strings.ToLower(path.Base(name))
	return strings.HasPrefix(base, ".") || strings.HasSuffix(base, "~") ||
		slices.Contains([]string{".bak", ".orig", ".rej", ".swp"}, path.Ext(base)) ||
		slices.Contains([]string{"__macosx", "thumbs.db", "desktop.ini"}, base)
}

// HasExtension reports whether a file is named as YAML or JSON.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func readDir(dir string) ([]Object, error) {
	fsys := os.DirFS(dir)
	var all []Object
	var faults []error
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name != "." && Ignored(name) && entry.IsDir():
			return fs.SkipDir
		case name != "." && Ignored(name), entry.IsDir():
			return nil
		}
		objects, err := readEntry(fsys, name, filepath.Join(dir, name))
		if err != nil && HasExtension(name) {
			faults = append(faults, err)
		}
		all = append(all, objects...)
		return nil
	})
	faults = append(faults, err)
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return all, nil
}

func readEntry(fsys fs.FS, name, display string) ([]Object, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil
	}
	if info.Size() > MaxFileSize {
		return nil, tooLarge(display)
	}
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, err
	}
	docs, err := Documents(data, display)
	if err != nil {
		return nil, err
	}
	docs = slices.DeleteFunc(docs, func(d Document) bool { return !claimsType(d.Value) })
	return flatten(docs)
}

// claimsType reports whether a value is meant as an object or a list of them.
// A chart's Chart.yaml has an apiVersion and no kind, and is not.
func claimsType(value any) bool {
	if items, ok := value.([]any); ok {
		return slices.ContainsFunc(items, claimsType)
	}
	fields, _ := value.(map[string]any)
	hasKind := fields["kind"] != nil
	hasAPIVersion := fields["apiVersion"] != nil
	if fields["metadata"] != nil {
		return hasKind || hasAPIVersion
	}
	return hasKind && hasAPIVersion
}
