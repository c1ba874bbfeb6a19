package kubeyaml

import (
	"bytes"
	"fmt"
	"strings"
)

// syntaxError words a parser's error. The parser names what it expected, so the
// usual causes are looked for in the text.
func syntaxError(data []byte, name string, err error) error {
	fault := &Error{File: name}
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(cause, "line %d:", &fault.Line); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	fault.Message = "invalid YAML: " + cause

	number := 0
	for line := range bytes.Lines(data) {
		number++
		near := number >= fault.Line-1 && number <= fault.Line+1
		switch {
		case bytes.HasPrefix(line, []byte("<<<<<<< ")):
			cause = "merge conflict marker; resolve the conflict"
		case bytes.HasPrefix(line, []byte("```")):
			cause = "invalid YAML: a Markdown fence; remove the line"
		case near && bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			cause = "invalid YAML: indented with a tab; use spaces"
		case near && bytes.Contains(line, []byte("\u00a0")):
			cause = "invalid YAML: a no-break space; replace it with a plain one"
		case near && bytes.Contains(line, []byte("{{")):
			cause = fault.Message + "; if this is a {{ template }}, render it first"
		default:
			continue
		}
		return &Error{File: name, Line: number, Message: cause}
	}
	return fault
}
