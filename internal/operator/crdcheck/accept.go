package crdcheck

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/base/yamlfile"
	"github.com/kreg-dev/kreg/operator/crd"
)

// An AcceptFile lists findings that are known and intended. A nil one accepts nothing.
type AcceptFile struct {
	Version int          `yaml:"version"`
	Accept  []acceptance `yaml:"accept"`
}

// An acceptance covers the findings that agree with each field it sets.
type acceptance struct {
	CRD     string `yaml:"crd"`
	Check   string `yaml:"check"`
	Version string `yaml:"version"`
	Object  string `yaml:"object"`
	Path    string `yaml:"path"`
	New     string `yaml:"new"`
	Reason  string `yaml:"reason"`

	place place
}

// ReadAccept reads an accept file, and reports all of its problems at once.
func ReadAccept(path string) (*AcceptFile, error) {
	file, err := yamlfile.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the accept file %s does not exist; check the path", path)
	}
	if err != nil {
		return nil, err
	}
	if err := file.CheckVersion(1); err != nil {
		return nil, err
	}
	var a AcceptFile
	file.Decode(&a)
	for i := range a.Accept {
		entry := &a.Accept[i]
		at := fmt.Sprintf("accept[%d]", i)
		entry.place = place{path, file.At(at, "").Line}
		entry.Reason = brief.Line(entry.Reason)
		if entry.CRD == "" {
			file.Problemf(at+".crd", "missing; write the CRD's name, such as widgets.example.com")
		}
		if entry.Check == "" {
			file.Problemf(at+".check", "missing; write the word in brackets at the end of the finding")
		}
		if entry.Reason == "" {
			file.Problemf(at+".reason", "missing; say why the finding is acceptable")
		}
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	return &a, nil
}

// Reason returns why a finding is accepted, or "" if it is not.
func (a *AcceptFile) Reason(f crd.Finding) string {
	if a == nil {
		return ""
	}
	for _, entry := range a.Accept {
		if entry.covers(f) {
			return entry.Reason
		}
	}
	return ""
}

// unused returns the places of the entries that cover none of the findings.
func (a *AcceptFile) unused(findings []crd.Finding) []place {
	if a == nil {
		return nil
	}
	var places []place
	for _, entry := range a.Accept {
		if !slices.ContainsFunc(findings, entry.covers) {
			places = append(places, entry.place)
		}
	}
	return places
}

func (e acceptance) covers(f crd.Finding) bool {
	agrees := func(want, got string) bool { return want == "" || want == got }
	path := e.Path
	if path != "." {
		path = strings.TrimPrefix(path, ".")
	}
	sameCheck := e.CRD == f.CRD && e.Check == f.Check
	samePlace := agrees(e.Version, f.Version) && agrees(e.Object, f.Object) && agrees(path, f.Path)
	sameValue := agrees(e.New, f.New) || `"`+e.New+`"` == f.New
	return sameCheck && samePlace && sameValue
}
