package kubeyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// MaxFileSize is the most that one file or stream may hold, in bytes.
const MaxFileSize = 64 << 20

// Document is one value of a YAML or JSON stream, which need not be a
// Kubernetes object.
type Document struct {
	// Value holds only what unstructured objects may: maps with string keys,
	// slices, strings, bools, int64, float64 and nil.
	Value any
	File  string
	Line  int

	itemLines []int
	tree      syntaxTree
}

// Documents returns the documents in data, less the empty ones. The name
// appears in positions and errors. A failure is an *Error.
func Documents(data []byte, name string) ([]Document, error) {
	if len(data) > MaxFileSize {
		return nil, tooLarge(name)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return nil, &Error{File: name, Message: err.Error()}
	}
	if start := bytes.TrimSpace(data); len(start) == 0 || (start[0] != '{' && start[0] != '[') {
		return yamlDocuments(data, name)
	}
	docs, jsonErr := jsonDocuments(data, name)
	if jsonErr == nil {
		return docs, nil
	}
	// YAML in flow style, and JSON with comments or "---", start the same way.
	if docs, err := yamlDocuments(data, name); err == nil {
		return docs, nil
	}
	return nil, jsonErr
}

func tooLarge(name string) error {
	return &Error{File: name, Message: fmt.Sprintf("larger than the limit of %d MiB; split it into several files", MaxFileSize>>20)}
}

func jsonDocuments(data []byte, name string) ([]Document, error) {
	line, counted := 1, 0
	lineAt := func(offset int) int {
		offset = max(counted, min(offset, len(data)))
		line += bytes.Count(data[counted:offset], []byte("\n"))
		counted = offset
		return line
	}

	var docs []Document
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			offset := len(data)
			if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
				offset = int(syntax.Offset)
			}
			return nil, &Error{File: name, Line: lineAt(offset), Message: "invalid JSON: " + err.Error()}
		}
		doc := Document{File: name, Line: lineAt(int(decoder.InputOffset()) - len(raw))}
		if err := kjson.Unmarshal(raw, &doc.Value); err != nil {
			return nil, &Error{File: name, Line: doc.Line, Message: "invalid JSON: " + err.Error()}
		}
		doc.tree = lazyTree(raw, 0, doc.Line-1)
		if doc.Value != nil {
			docs = append(docs, doc)
		}
	}
}
