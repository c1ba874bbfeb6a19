package crdcheck

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/operator/crd"
)

// WriteGitHub writes each finding as a workflow command, which GitHub Actions
// shows beside the field's line. workspace is the top of the checkout, if known.
func (r *Result) WriteGitHub(w io.Writer, workspace string) {
	message := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	for _, f := range r.Findings {
		level := "warning"
		if f.Accepted != "" {
			level = "notice"
		} else if f.Severity == crd.Breaking {
			level = "error"
		}
		var where string
		if p, ok := r.placeOf(f.Finding); ok {
			where = fmt.Sprintf("file=%s,line=%d,", property.Replace(inWorkspace(workspace, p.file)), max(1, p.line))
		}
		title := property.Replace(fmt.Sprintf("CRD upgrade from %s to %s", f.From, f.To))
		fmt.Fprintf(w, "::%s %stitle=%s::%s\n", level, where, title, message.Replace(f.line()))
	}
}

// placeOf returns where a finding's field is in the newer release, if that is a
// file on disk. A field that is gone has the line of what held it.
func (r *Result) placeOf(f crd.Finding) (place, bool) {
	for _, candidate := range r.releases {
		if candidate.Name != f.To || candidate.find(f.CRD) == nil || candidate.kind == liveCluster {
			continue
		}
		object, ok := candidate.written()[f.CRD]
		if !ok {
			continue
		}
		p := place{object.File, object.Line}
		at := slices.IndexFunc(candidate.find(f.CRD).Spec.Versions, func(v apiVersion) bool { return v.Name == f.Version })
		if at >= 0 && p.line > 0 {
			p.line = object.Document().LineOf(fmt.Sprintf("spec.versions[%d]%s", at, schemaPath(f.Path)))
		}
		info, err := os.Stat(p.file)
		return p, err == nil && info.Mode().IsRegular()
	}
	return place{}, false
}

// schemaPath leads from a version of a CRD to the schema of an object's field.
func schemaPath(field string) string {
	if field == "" || field == "." {
		return ".name"
	}
	path := ".schema.openAPIV3Schema"
	for step := range strings.SplitSeq(field, ".") {
		if name, _, _ := strings.Cut(step, "["); name == "*" {
			path += ".additionalProperties"
		} else {
			path += ".properties[" + name + "]"
		}
		path += strings.Repeat(".items", strings.Count(step, "["))
	}
	return path
}

// inWorkspace returns a file's path from the top of the checkout, or as it is if it lies outside.
func inWorkspace(workspace, file string) string {
	top, topErr := filepath.Abs(cmp.Or(workspace, "."))
	whole, fileErr := filepath.Abs(file)
	if topErr != nil || fileErr != nil {
		return filepath.ToSlash(file)
	}
	relative, err := filepath.Rel(top, whole)
	if err != nil || !filepath.IsLocal(relative) {
		return filepath.ToSlash(file)
	}
	return filepath.ToSlash(relative)
}
