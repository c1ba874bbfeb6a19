package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/internal/base/text"
)

// SyntaxError says why text cannot be read as YAML.
type SyntaxError struct {
	Line  int // 0 if unknown
	Cause string
}

func (e *SyntaxError) Error() string {
	if e.Line == 0 {
		return "invalid YAML: " + e.Cause
	}
	return fmt.Sprintf("line %d: invalid YAML: %s", e.Line, e.Cause)
}

// Documents yields the root node of each document in a saved file, empty ones
// included, and stops at the first error, which is a *SyntaxError.
//
// Aliases in the nodes form no cycle and expand to a bounded size, so a caller
// may follow them freely.
func Documents(data []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		source := normalize(data)
		decoder := yaml.NewDecoder(bytes.NewReader(source))
		aliases := aliasCounter{sizes: map[*yaml.Node]int{}}
		for {
			var document yaml.Node
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, explain(source, err))
				return
			}
			root := document.Content[0]
			if _, err := aliases.measure(root); err != nil {
				yield(nil, err)
				return
			}
			if !yield(root, nil) {
				return
			}
		}
	}
}

// normalize returns data as text with LF line ends. The YAML library would turn
// the CR of a comment line into a blank line.
func normalize(data []byte) []byte {
	source := text.Decode(data)
	if !bytes.ContainsRune(source, '\r') {
		return source
	}
	source = bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(source, []byte("\r"), []byte("\n"))
}

// ConflictLine returns the line of the first merge conflict marker, or 0.
func ConflictLine(source []byte) int {
	number := 0
	for line := range bytes.Lines(source) {
		number++
		word, _, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte(" "))
		switch string(word) {
		case "<<<<<<<", "|||||||", "=======", ">>>>>>>":
			return number
		}
	}
	return 0
}

// explain restates the parser's error. The parser names what it expected and
// carries its line only as text, so the usual causes are looked for in the source.
func explain(source []byte, err error) *SyntaxError {
	reportedLine := 0
	reported := strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(reported, "line %d:", &reportedLine); err == nil {
		_, reported, _ = strings.Cut(reported, ": ")
	}
	blamesTab := strings.Contains(reported, "tab character")
	tabIndent := regexp.MustCompile(`^ *\t`)
	noBreakIndent := regexp.MustCompile(`(^ *|[:-])\x{a0}`)

	number := 0
	for line := range bytes.Lines(source) {
		number++
		near := reportedLine-1 <= number && number <= reportedLine+1
		mayBeTheTab := near || (blamesTab && number > reportedLine)
		switch {
		case bytes.HasPrefix(line, []byte("```")):
			return &SyntaxError{number, "a Markdown fence; remove the line"}
		case mayBeTheTab && tabIndent.Match(line):
			return &SyntaxError{number, "indented with a tab; use spaces"}
		case noBreakIndent.Match(line), near && bytes.ContainsRune(line, '\u00a0'):
			return &SyntaxError{number, "a no-break space; replace the no-break spaces with plain ones"}
		case near && bytes.Contains(line, []byte("{{")):
			return &SyntaxError{number, reported + "; " + templateHint}
		}
	}
	hint := "check the indentation, and quote values that hold special characters"
	if strings.Contains(reported, "UTF-8") {
		hint = "save the file as UTF-8"
	}
	return &SyntaxError{reportedLine, reported + "; " + hint}
}

const templateHint = "if this is a {{ template }}, render it first"
