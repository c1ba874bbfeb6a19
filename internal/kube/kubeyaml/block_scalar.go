package kubeyaml

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scalar reads the value that starts as first on the current line, and goes on
// for as long as lines are indented further.
func (r *blockReader) scalar(first string) any {
	start := r.at
	for r.at++; r.at < len(r.lines) && (r.lines[r.at].text == "" || r.lines[r.at].indent > r.lines[start].indent); {
		r.at++
	}
	rest := r.lines[start+1 : r.at]
	if value, ok := simpleScalar(first, rest); ok {
		return value
	}

	var node yaml.Node
	if yaml.Unmarshal([]byte(joinLines(r.lines[start:r.at], 0)), &node) != nil {
		r.unsure = true
		return nil
	}
	entry := node.Content[0].Content
	value, err := r.values.read(entry[len(entry)-1])
	// An empty value, such as a comment or a tag alone, may go on in the lines that follow.
	r.unsure = err != nil || entry[len(entry)-1].Kind == yaml.ScalarNode && entry[len(entry)-1].Value == "" && first != `""`
	return value
}

func simpleScalar(first string, rest []blockLine) (any, bool) {
	if first == "|-" && len(rest) > 0 && rest[0].text != "" {
		ragged := slices.ContainsFunc(rest, func(l blockLine) bool { return l.indent < rest[0].indent && l.text != "" })
		return strings.TrimRight(joinLines(rest, rest[0].indent), "\n"), !ragged
	}
	if len(rest) == 0 {
		if n, err := strconv.ParseUint(first, 10, 63); err == nil && (first[0] != '0' || first == "0") {
			return int64(n), true
		}
		if len(first) <= len("false") {
			switch strings.ToLower(first) {
			case "true", "false":
				return first == "true", first == "true" || first == "false"
			case "y", "n", "yes", "no", "on", "off", "null":
				return nil, false
			}
		}
	}
	words := []string{first}
	for _, line := range rest {
		words = append(words, strings.TrimRight(line.text, " "))
	}
	text := strings.Join(words, " ")
	if slices.Contains(words, "") {
		return nil, false
	}
	if len(text) > 2 && text[0] == '\'' && text[len(text)-1] == '\'' {
		text = text[1 : len(text)-1]
		return strings.ReplaceAll(text, "''", "'"), !strings.Contains(strings.ReplaceAll(text, "''", ""), "'")
	}
	return text, isLetter(text[0]) && !strings.Contains(text, ": ") && !strings.Contains(text, " #") && !strings.HasSuffix(text, ":")
}

// joinLines returns lines as text, with margin taken off their indentation.
func joinLines(lines []blockLine, margin int) string {
	size := 0
	for _, line := range lines {
		size += max(0, line.indent-margin) + len(line.text) + 1
	}
	var b strings.Builder
	b.Grow(size)
	for _, line := range lines {
		for range line.indent - margin {
			b.WriteByte(' ')
		}
		b.WriteString(line.text)
		b.WriteByte('\n')
	}
	return b.String()
}
