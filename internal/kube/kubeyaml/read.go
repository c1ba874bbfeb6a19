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
func ReadAll(r io.Reader, name string) ([]byte, error) { return readUpTo(r, name, MaxFileSize) }

func readUpTo(r io.Reader, name string, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if len(data) > limit {
		return nil, largerThan(name, limit)
	}
	return data, nil
}

// ReadPath returns the objects in a file, or in the files below a directory in
// the order of their names, through links too. It reports every file that is at fault.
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
	reader := dirReader{visited: map[string]bool{}}
	reader.dir(dir)
	if err := errors.Join(reader.faults...); err != nil {
		return nil, err
	}
	return reader.objects, nil
}

// dirReader reads a tree of files, and follows its links.
type dirReader struct {
	// visited holds real paths, so that links neither loop nor repeat a directory.
	visited map[string]bool
	objects []Object
	faults  []error
}

func (r *dirReader) dir(name string) {
	resolved, err := realPath(name)
	if err != nil || r.visited[resolved] {
		r.faults = append(r.faults, err)
		return
	}
	r.visited[resolved] = true
	entries, err := os.ReadDir(name)
	r.faults = append(r.faults, err)
	for _, entry := range entries {
		if !Ignored(entry.Name()) {
			r.entry(filepath.Join(name, entry.Name()))
		}
	}
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func (r *dirReader) entry(name string) {
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.faults = append(r.faults, &Error{File: name, Message: "a link to nothing; correct it or remove it"})
	case err != nil:
		r.faults = append(r.faults, err)
	case info.IsDir():
		r.dir(name)
	case info.Mode().IsRegular():
		objects, err := readEntry(name, info.Size())
		if HasExtension(name) {
			r.faults = append(r.faults, err)
		}
		r.objects = append(r.objects, objects...)
	}
}

func readEntry(name string, size int64) ([]Object, error) {
	if size > MaxFileSize {
		return nil, tooLarge(name)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	docs, err := Documents(data, name)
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
