package kubeyaml

import (
	"strings"
	"unicode/utf8"
)

// blockDocuments reads the block-style YAML that generators write, several
// times faster than the YAML library, whose parsing is most of the cost of
// reading large CRDs. It knows only indentation and plain, literal or single-quoted text,
// and hands any other value to the library.
//
// It reports false for what it is not sure of, errors included. The caller
// then gives the library the whole file.
func blockDocuments(data []byte, name string) ([]Document, bool) {
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	if !strings.HasSuffix(text, "\n") || !utf8.ValidString(text) || hasSpecialRune(text) {
		return nil, false
	}
	r := blockReader{}
	r.lines = make([]blockLine, 0, strings.Count(text, "\n"))
	for line := range strings.SplitSeq(text[:len(text)-1], "\n") {
		content := strings.TrimLeft(line, " ")
		r.lines = append(r.lines, blockLine{len(line) - len(content), content})
	}

	var docs []Document
	index := -1 // of the current document, counting empty ones
	for line := r.peek(); line.indent == 0; line = r.peek() {
		if line.text == "---" {
			r.at++
			index++
			continue
		}
		index = max(index, 0)
		doc := Document{File: name, Line: r.at + 1, tree: lazyTree(data, index, 0)}
		fields := r.mapping(0)
		// A List needs the line of each item.
		if _, isList := fields["items"]; isList || r.unsure {
			return nil, false
		}
		doc.Value = fields
		docs = append(docs, doc)
	}
	return docs, r.at == len(r.lines)
}

// hasSpecialRune looks for what YAML forbids, or takes as space or a line break.
func hasSpecialRune(text string) bool {
	for _, r := range text {
		if r < ' ' && r != '\n' || r >= 0x7F && (r < 0xA0 || r == 0x2028 || r == 0x2029 || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF) {
			return true
		}
	}
	return false
}

type blockLine struct {
	indent int
	text   string
}

func (l blockLine) isItem() bool { return strings.HasPrefix(l.text, "- ") }

// entry splits "key: value", if the key is a simple one.
func (l blockLine) entry() (key, value string, ok bool) {
	for i := range min(len(l.text), 256) {
		switch c := l.text[i]; {
		case c == ':' && i > 0 && (i+1 == len(l.text) || l.text[i+1] == ' '):
			return l.text[:i], strings.Trim(l.text[i+1:], " "), true
		case isLetter(c), i > 0 && ('0' <= c && c <= '9' || c == '-' || c == '_' || c == '.' || c == '/'):
		default:
			return "", "", false
		}
	}
	return "", "", false
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

type blockReader struct {
	lines  []blockLine
	at     int
	unsure bool
	values nodeReader
}

// maxBlockIndent bounds the depth of recursion.
const maxBlockIndent = 400

// peek skips blank lines and comments. Past the end, the indent is negative.
func (r *blockReader) peek() blockLine {
	for ; r.at < len(r.lines) && !r.unsure; r.at++ {
		if line := r.lines[r.at]; line.text != "" && line.text[0] != '#' {
			return line
		}
	}
	return blockLine{indent: -1}
}

func (r *blockReader) mapping(indent int) map[string]any {
	fields := map[string]any{}
	for line := r.peek(); line.indent >= indent && line != (blockLine{0, "---"}); line = r.peek() {
		key, value, ok := line.entry()
		if !ok || line.indent > indent || indent > maxBlockIndent {
			r.unsure = true
			break
		}
		if value != "" {
			fields[key] = r.scalar(value)
			continue
		}
		r.at++
		switch next := r.peek(); {
		case next.isItem() && next.indent >= indent:
			fields[key] = r.sequence(next.indent)
		case next.indent > indent:
			fields[key] = r.mapping(next.indent)
		default:
			fields[key] = nil
		}
	}
	return fields
}

func (r *blockReader) sequence(indent int) []any {
	var items []any
	for line := r.peek(); line.indent == indent && line.isItem(); line = r.peek() {
		content := strings.TrimLeft(line.text[1:], " ")
		inner := blockLine{indent + len(line.text) - len(content), content}
		if _, _, ok := inner.entry(); ok {
			r.lines[r.at] = inner
			items = append(items, r.mapping(inner.indent))
		} else {
			items = append(items, r.scalar(strings.TrimRight(content, " ")))
		}
	}
	return items
}
