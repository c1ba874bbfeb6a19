package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// Severity says how much a problem matters.
type Severity string

const (
	// Error marks what OLM or the API server refuses, or what keeps a pod from starting.
	Error Severity = "error"
	// Warning marks what works only in some clusters, or not as its author meant.
	Warning Severity = "warning"
)

// Problem is one thing wrong with a bundle.
type Problem struct {
	Severity Severity `json:"severity"`
	// File is a path in the bundle, such as "manifests/app.yaml".
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Field is a path in the object, such as "spec.installModes[0].type".
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`

	// convertible marks an Error that leaves the manifests sound, so that a
	// user can still make up for it in the cluster.
	convertible bool
}

// String returns "file:line: field: message".
func (p Problem) String() string {
	fault := kubeyaml.Error{File: p.File, Line: p.Line, Field: p.Field, Message: p.Message}
	return fault.Error()
}

// Problems is the error of a bundle that cannot be read or converted.
type Problems []Problem

// Error returns a line for each problem.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Err returns the problems whose severity is Error, or nil if there are none.
func (ps Problems) Err() error {
	errs := slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Severity != Error })
	if len(errs) == 0 {
		return nil
	}
	return errs
}

func (ps Problems) sorted() Problems {
	slices.SortStableFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return ps
}

// add records what err, which may be nil or joined, says about a file.
func (ps *Problems) add(severity Severity, file string, err error) {
	if err == nil {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			ps.add(severity, file, inner)
		}
		return
	}
	fault, ok := errors.AsType[*kubeyaml.Error](err)
	if !ok {
		fault = &kubeyaml.Error{File: file, Message: err.Error()}
	}
	*ps = append(*ps, Problem{
		Severity: severity,
		File:     fault.File,
		Line:     fault.Line,
		Field:    fault.Field,
		Message:  fault.Message,
	})
}

// at returns the root of a document as a place to report problems. The file
// stands in for that of a document that was never saved.
func (ps *Problems) at(doc kubeyaml.Document, file string) place {
	doc.File = cmp.Or(doc.File, file)
	return place{problems: ps, doc: doc}
}

// place is a field of a document.
type place struct {
	problems *Problems
	doc      kubeyaml.Document
	path     string
}

func (p place) field(name string) place {
	p.path = strings.TrimPrefix(p.path+"."+name, ".")
	return p
}

func (p place) index(i int) place { return p.key(fmt.Sprint(i)) }

func (p place) key(key string) place {
	p.path += "[" + key + "]"
	return p
}

// refusef reports an error that rules out a conversion.
func (p place) refusef(format string, args ...any) {
	p.report(Problem{Severity: Error}, format, args)
}

// errorf reports an error that a conversion passes on as a warning.
func (p place) errorf(format string, args ...any) {
	p.report(Problem{Severity: Error, convertible: true}, format, args)
}

func (p place) warnf(format string, args ...any) {
	p.report(Problem{Severity: Warning}, format, args)
}

// checkValue reports a value that a Kubernetes rule faults.
func (p place) checkValue(value string, rule func(string) []string) {
	if fault := faultOf(value, rule); fault != "" {
		p.errorf("%s", fault)
	}
}

func faultOf(value string, rule func(string) []string) string {
	faults := rule(value)
	if len(faults) == 0 {
		return ""
	}
	cause, _, _ := strings.Cut(faults[0], " (e.g.")
	return fmt.Sprintf("%q is not valid: %s", value, cause)
}

// checkName refuses a value that is empty or that a Kubernetes rule faults.
func (p place) checkName(value string, rule func(string) []string) {
	if value == "" {
		p.refusef("is required")
		return
	}
	if fault := faultOf(value, rule); fault != "" {
		p.refusef("%s", fault)
	}
}

func (p place) report(problem Problem, format string, args []any) {
	problem.File = p.doc.File
	problem.Line = p.doc.LineOf(p.path)
	problem.Field = p.path
	problem.Message = fmt.Sprintf(format, args...)
	*p.problems = append(*p.problems, problem)
}
