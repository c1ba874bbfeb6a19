// Package yamlfile reads the YAML files that people write for kreg into Go
// structs. It is lenient about how a file was saved (BOM, UTF-16, CRLF, anchors,
// quoted numbers) and strict about what it says: every unknown key, repeated key
// and wrong type is reported, with its file and line.
//
// Fields are named by their yaml tags. A scalar read into a string keeps its
// text, so 1.10 stays "1.10". Top-level keys that begin with "x-" are ignored,
// as a place to keep anchors. Several documents are read as one.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"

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

	name     string
	root     *yaml.Node
	lines    map[string]int
	problems Problems
	visited  int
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
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; check that it is the right file", name, MaxSize>>20)
	}
	text, err := plainText(name, data)
	if err != nil {
		return nil, err
	}
	f := &File{name: name, lines: map[string]int{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return f, nil
		} else if err != nil {
			return nil, syntaxProblem(name, text, err)
		}
		switch node := document.Content[0]; {
		case isNull(node):
		case f.root == nil:
			f.root = node
		case node.Kind == f.root.Kind && node.Kind != yaml.ScalarNode:
			f.root.Content = append(f.root.Content, node.Content...)
		default:
			return nil, Problems{{File: name, Line: node.Line, Message: "this document does not continue the one before it; remove one of them"}}
		}
	}
}

// CheckVersion refuses a file whose top-level "version" is above newest. Call it
// before Decode, so that a newer file is not reported as a list of unknown keys.
// A file without the key passes.
func (f *File) CheckVersion(newest int) error {
	if f.root == nil || f.root.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i < len(f.root.Content); i += 2 {
		key, value := f.root.Content[i], resolve(f.root.Content[i+1])
		if key.Value != "version" {
			continue
		}
		switch version, err := strconv.Atoi(value.Value); {
		case err != nil || version < 1:
			return Problems{{f.name, key.Line, "version", fmt.Sprintf("%q is not a version of this format; write %d", value.Value, newest)}}
		case version > newest:
			return Problems{{f.name, key.Line, "version", fmt.Sprintf("the file has version %d, and this kreg reads up to version %d; upgrade kreg", version, newest)}}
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
	if err := errors.Join(encoder.Encode(v), encoder.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// Value returns the text of a top-level scalar as written, or "".
func (f *File) Value(key string) string {
	if f.root == nil || f.root.Kind != yaml.MappingNode {
		return ""
	}
	for i := 0; i < len(f.root.Content); i += 2 {
		if value := resolve(f.root.Content[i+1]); f.root.Content[i].Value == key && !isNull(value) {
			return value.Value
		}
	}
	return ""
}
