package kubeyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kreg-dev/kreg/internal/base/text"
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
	return documents(data, name)
}

// ReadDocuments is Documents for a stream whose limit, in bytes, is not MaxFileSize.
func ReadDocuments(r io.Reader, name string, limit int) ([]Document, error) {
	data, err := readUpTo(r, name, limit)
	if err != nil {
		return nil, err
	}
	return documents(data, name)
}

func documents(data []byte, name string) ([]Document, error) {
	data = text.Decode(data)
	if !startsAsJSON(data) {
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

func startsAsJSON(data []byte) bool {
	data = bytes.TrimSpace(data)
	return bytes.HasPrefix(data, []byte("{")) || bytes.HasPrefix(data, []byte("["))
}

func tooLarge(name string) error { return largerThan(name, MaxFileSize) }

func largerThan(name string, limit int) error {
	message := fmt.Sprintf("larger than the limit of %d MiB; split it into several files", limit>>20)
	return &Error{File: name, Message: message}
}

// lineCounter turns offsets in data, asked for in rising order, into lines.
type lineCounter struct {
	data     []byte
	offset   int
	newlines int // before offset
}

func (c *lineCounter) lineAt(offset int) int {
	offset = max(c.offset, min(offset, len(c.data)))
	c.newlines += bytes.Count(c.data[c.offset:offset], []byte("\n"))
	c.offset = offset
	return c.newlines + 1
}

func jsonDocuments(data []byte, name string) ([]Document, error) {
	var docs []Document
	lines := lineCounter{data: data}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			offset := len(data)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				offset = int(syntax.Offset)
			}
			return nil, &Error{File: name, Line: lines.lineAt(offset), Message: "invalid JSON: " + err.Error()}
		}
		start := int(decoder.InputOffset()) - len(raw)
		doc := Document{File: name, Line: lines.lineAt(start)}
		if err := kjson.Unmarshal(raw, &doc.Value); err != nil {
			return nil, &Error{File: name, Line: doc.Line, Message: "invalid JSON: " + err.Error()}
		}
		doc.tree = lazyTree(raw, 0, doc.Line-1)
		if doc.Value != nil {
			docs = append(docs, doc)
		}
	}
}
