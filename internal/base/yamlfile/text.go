package yamlfile

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// plainText returns data as UTF-8 with LF line ends and no BOM.
func plainText(name string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save it as UTF-8", name, err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			return nil, Problems{{File: name, Line: number, Message: "the text is not UTF-8; save the file as UTF-8"}}
		}
		if isConflictMarker(line) {
			return nil, Problems{{File: name, Line: number, Message: "unresolved merge conflict; keep the lines you want and delete the <<<<<<<, ======= and >>>>>>> markers"}}
		}
	}
	return text, nil
}

func isConflictMarker(line []byte) bool {
	word, _, _ := bytes.Cut(bytes.TrimRight(line, "\n"), []byte(" "))
	switch string(word) {
	case "<<<<<<<", "|||||||", "=======", ">>>>>>>":
		return true
	}
	return false
}

// syntaxProblem restates the parser's error, which carries its line only as text.
func syntaxProblem(name string, text []byte, err error) Problems {
	p := Problem{File: name, Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(p.Message); match != nil {
		p.Line, _ = strconv.Atoi(match[1])
		p.Message = match[2]
	}
	hint := "check the indentation, and quote values that hold special characters"
	for _, cause := range []struct{ pattern, hint string }{
		{`(?m)^ *\t+ *[^\s#]`, "indent with spaces, not tabs"},
		{`(?m)(^ *|[:-])\x{a0}`, "replace the no-break spaces with plain ones"},
		{"(?m)^```", "remove the Markdown fence"},
	} {
		if at := regexp.MustCompile(cause.pattern).FindIndex(text); at != nil {
			p.Line, hint = 1+bytes.Count(text[:at[0]], []byte("\n")), cause.hint
		}
	}
	p.Message = "not valid YAML: " + p.Message + "; " + hint
	return Problems{p}
}
