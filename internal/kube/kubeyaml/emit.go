package kubeyaml

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"
)

// maxInlineKey is well below the length at which YAML demands the "? key" form.
const maxInlineKey = 512

// emitter writes JSON values as block YAML, in kubectl's layout. The YAML
// library leaves the key "<<" unquoted, so that it reads back as a merge, and
// is slow on large CRDs. Text that is not certain to read back as it is gets quoted.
//
// The digests of bundle images depend on these bytes, so they must never change.
type emitter struct {
	bytes.Buffer
	err error
}

func (e *emitter) newline(indent int) {
	e.WriteByte('\n')
	for range indent {
		e.WriteByte(' ')
	}
}

// value writes at the cursor, which is in the column indent if value is a
// collection. Further lines are indented that far.
func (e *emitter) value(value any, indent int) {
	switch value := value.(type) {
	case map[string]any:
		if len(value) == 0 {
			break
		}
		for i, key := range slices.Sorted(maps.Keys(value)) {
			if i > 0 {
				e.newline(indent)
			}
			e.entry(key, value[key], indent)
		}
		return
	case []any:
		if len(value) == 0 {
			break
		}
		for i, item := range value {
			if i > 0 {
				e.newline(indent)
			}
			e.WriteString("- ")
			e.value(item, indent+2)
		}
		return
	case string:
		e.text(value, indent)
		return
	}
	data, err := json.Marshal(value)
	if err != nil {
		e.err = err
	}
	e.Write(data)
}

func (e *emitter) entry(key string, value any, indent int) {
	key = inline(key)
	if len(key) > maxInlineKey {
		e.WriteString("? " + key)
		e.newline(indent)
	} else {
		e.WriteString(key)
	}
	e.WriteByte(':')

	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	if len(items) == 0 {
		indent += 2
	}
	if len(fields) > 0 || len(items) > 0 {
		e.newline(indent)
	} else {
		e.WriteByte(' ')
	}
	e.value(value, indent)
}

func (e *emitter) text(text string, indent int) {
	body, endsLine := strings.CutSuffix(text, "\n")
	if !strings.Contains(text, "\n") || !fitsLiteral(body) {
		e.WriteString(inline(text))
		return
	}
	e.WriteByte('|')
	if !endsLine {
		e.WriteByte('-')
	}
	for line := range strings.SplitSeq(body, "\n") {
		if line == "" {
			e.WriteByte('\n')
		} else {
			e.newline(indent)
			e.WriteString(line)
		}
	}
}

// fitsLiteral reports whether a "|" block holds body exactly.
func fitsLiteral(body string) bool {
	if body == "" || body != strings.TrimSpace(body) || strings.Contains(body, " \n") {
		return false
	}
	needsEscape := func(r rune) bool { return r != '\n' && r != '\t' && !strconv.IsPrint(r) }
	return !strings.ContainsFunc(body, needsEscape)
}

// inline returns text as a scalar of one line. Go's escapes are YAML's too.
func inline(text string) string {
	if canBePlain(text) {
		return text
	}
	return strconv.Quote(text)
}

func canBePlain(text string) bool {
	if text == "" || strings.HasSuffix(text, " ") || strings.HasSuffix(text, ":") ||
		strings.Contains(text, ": ") || strings.Contains(text, " #") ||
		strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return false
	}
	if len(text) <= len("false") {
		switch strings.ToLower(text) {
		case "y", "n", "yes", "no", "on", "off", "true", "false", "null":
			return false
		}
	}
	if first := text[0]; first == '.' || ('0' <= first && first <= '9') {
		// Version 2 of the library knows YAML 1.1's many forms of numbers and times.
		data, err := yaml.Marshal(text)
		return err == nil && string(data) == text+"\n" && !strings.HasPrefix(text, "...")
	}
	word := strings.TrimPrefix(text, "--")
	return word != "" && (word[0] == '/' || isLetter(word[0]))
}

func isLetter(c byte) bool {
	return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z')
}
