package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// maxShown is how many problems an error spells out.
const maxShown = 25

// Problem is one thing wrong with a file.
type Problem struct {
	File    string
	Line    int    // 0 if unknown
	Path    string // such as "images[2].name"; empty for the whole file
	Message string
}

func (p Problem) Error() string {
	where := p.File
	if p.Line > 0 {
		where = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	if p.Path != "" {
		where += ": " + p.Path
	}
	return where + ": " + p.Message
}

// Problems is an error of one line per problem.
type Problems []Problem

func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps[:min(len(ps), maxShown)] {
		lines = append(lines, p.Error())
	}
	if len(ps) > maxShown {
		lines = append(lines, fmt.Sprintf("and %d more problems", len(ps)-maxShown))
	}
	return strings.Join(lines, "\n")
}

// At returns a problem at path, without recording it. If the file lacks that
// path, the line is that of its nearest parent.
func (f *File) At(path, message string) Problem {
	known := path
	for known != "" && f.lines[known] == 0 {
		parentEnd := max(strings.LastIndexAny(known, ".["), 0)
		known = known[:parentEnd]
	}
	return Problem{File: f.name, Line: f.lines[known], Path: path, Message: message}
}

// refuse returns the error of a problem that ends the reading of the file.
func (f *File) refuse(line int, path, message string) error {
	return Problems{{File: f.name, Line: line, Path: path, Message: message}}
}

// syntaxProblem restates an error of Documents or Entries.
func (f *File) syntaxProblem(path string, err error) Problem {
	problem := Problem{File: f.name, Path: path, Message: err.Error()}
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		problem.Line = syntax.Line
		problem.Message = "not valid YAML: " + syntax.Cause
	}
	return problem
}

// Problemf records a problem that the caller found in the decoded value at path.
// It is dropped if that path already has one, of which it is likely a result.
func (f *File) Problemf(path, format string, args ...any) {
	shown := f.problems[:min(len(f.problems), maxShown)]
	samePath := func(p Problem) bool { return p.Path == path }
	if path != "" && slices.ContainsFunc(shown, samePath) {
		return
	}
	f.problems = append(f.problems, f.At(path, fmt.Sprintf(format, args...)))
}

// Err returns the recorded problems in the order of their lines, or nil.
func (f *File) Err() error {
	if len(f.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(f.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return f.problems
}

// Closest returns the choice that word is most likely a misspelling of, or "".
func Closest(word string, choices []string) string {
	best := ""
	bestDistance := 2 + len(word)/4
	for _, choice := range choices {
		if len(word) > len(choice)+bestDistance {
			continue
		}
		distance := smetrics.WagnerFischer(strings.ToLower(word), strings.ToLower(choice), 1, 1, 1)
		if distance < bestDistance {
			best = choice
			bestDistance = distance
		}
	}
	return best
}
