// Package yamlfile is how kreg reads YAML. [Documents] and [Entries] parse any
// file, however it was saved (BOM, UTF-16, CRLF, anchors), and explain its syntax
// errors. What the values mean is left to their callers.
//
// [File] reads the files that people write for kreg into Go structs. It takes
// quoted numbers, and is otherwise strict: every unknown key, repeated key and
// wrong type is reported, with its file and line.
//
// Fields are named by their yaml tags. A scalar read into a string keeps its
// text, so 1.10 stays "1.10". Top-level keys that begin with "x-" are ignored,
// as a place to keep anchors. Several documents are read as one.
package yamlfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// MaxSize is the size of the largest file that is read, in bytes.
const MaxSize = 4 << 20

// File is a parsed file and the problems found in it so far.
//
// A place in the file is named by a path such as "images[2].name".
type File struct {
	// Expand, if set, rewrites each scalar value as it is decoded. Its result is
	// never parsed as YAML. An error becomes a problem at that path.
	Expand func(path, value string) (string, error)

	name        string
	root        *yaml.Node
	lines       map[string]int
	scalarLists map[string]bool
	problems    Problems
}

// Open parses the file at path. If there is none, the error is fs.ErrNotExist.
func Open(path string) (*File, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse parses data, which messages call name.
func Parse(name string, data []byte) (*File, error) {
	if len(data) > MaxSize {
		const format = "%s is larger than the limit of %d MiB; check that it is the right file"
		return nil, fmt.Errorf(format, name, MaxSize>>20)
	}
	f := FromNode(name, nil)
	if err := f.checkText(normalize(data)); err != nil {
		return nil, err
	}
	for root, err := range Documents(data) {
		if err != nil {
			return nil, Problems{f.syntaxProblem("", err)}
		}
		if err := f.appendDocument(root); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// FromNode returns a file of one document, whose root [Documents] has yielded.
func FromNode(name string, root *yaml.Node) *File {
	return &File{name: name, root: root, lines: map[string]int{}, scalarLists: map[string]bool{}}
}

// WasScalar reports whether the list at path was written as one value.
func (f *File) WasScalar(path string) bool { return f.scalarLists[path] }

// checkText finds the faults that the parser would report without a line, or miss.
func (f *File) checkText(source []byte) error {
	number := 0
	for line := range bytes.Lines(source) {
		number++
		if !utf8.Valid(line) {
			return f.refuse(number, "", "the text is not UTF-8; save the file as UTF-8")
		}
	}
	if line := ConflictLine(source); line > 0 {
		const advice = "keep the lines you want and delete the <<<<<<<, ======= and >>>>>>> markers"
		return f.refuse(line, "", "unresolved merge conflict; "+advice)
	}
	return nil
}

func (f *File) appendDocument(root *yaml.Node) error {
	switch {
	case isNull(root):
	case f.root == nil:
		f.root = root
	case root.Kind == f.root.Kind && root.Kind != yaml.ScalarNode:
		// An alias in root may stand for the earlier root, which must not come to contain it.
		joined := *f.root
		joined.Content = append(joined.Content, root.Content...)
		f.root = &joined
	default:
		return f.refuse(root.Line, "", "this document does not continue the one before it; remove one of them")
	}
	return nil
}

// CheckVersion refuses a file whose top-level "version" is above newest. Call it
// before Decode, so that a newer file is not reported as a list of unknown keys.
// A file without the key passes.
func (f *File) CheckVersion(newest int) error {
	for _, entry := range f.topLevel("version") {
		written := entry.Value.Value
		version, err := strconv.Atoi(written)
		if err != nil || version < 1 {
			const format = "%q is not a version of this format; write %d"
			return f.refuse(entry.Key.Line, "version", fmt.Sprintf(format, written, newest))
		}
		if version > newest {
			const format = "the file has version %d, and this kreg reads up to version %d; upgrade kreg"
			return f.refuse(entry.Key.Line, "version", fmt.Sprintf(format, version, newest))
		}
	}
	return nil
}

// Decode fills the value that v points to. What does not fit is left as it was
// and is reported by Err.
func (f *File) Decode(v any) {
	if f.root != nil {
		f.decode(f.root, reflect.ValueOf(v).Elem(), "")
	}
}

// Marshal writes v as YAML indented by two spaces.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// Value returns the text of a top-level scalar as written, or "".
func (f *File) Value(key string) string {
	for _, entry := range f.topLevel(key) {
		if !isNull(entry.Value) {
			return entry.Value.Value
		}
	}
	return ""
}

// topLevel returns the top-level entries that have key. There may be several.
func (f *File) topLevel(key string) []Entry {
	if f.root == nil || f.root.Kind != yaml.MappingNode {
		return nil
	}
	entries, _ := Entries(f.root) // Decode reports the error.
	return slices.DeleteFunc(entries, func(entry Entry) bool { return entry.Key.Value != key })
}
