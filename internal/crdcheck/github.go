package crdcheck

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kreg-dev/kreg/operator/crd"
)

// WriteGitHub writes each finding as a workflow command, which GitHub Actions
// shows beside the field's line. workspace is the top of the checkout, if known.
func (r *Result) WriteGitHub(w io.Writer, workspace string) {
	message := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	lines := lineFinder{}
	for _, f := range r.Findings {
		level := "warning"
		if f.Accepted != "" {
			level = "notice"
		} else if f.Severity == crd.Breaking {
			level = "error"
		}
		var where string
		if p, ok := r.placeOf(f.Finding); ok {
			where = fmt.Sprintf("file=%s,line=%d,", property.Replace(inWorkspace(workspace, p.file)), max(1, lines.find(p, f.Finding)))
		}
		title := property.Replace(fmt.Sprintf("CRD upgrade from %s to %s", f.From, f.To))
		fmt.Fprintf(w, "::%s %stitle=%s::%s\n", level, where, title, message.Replace(f.line()))
	}
}

// placeOf returns where a finding's CRD is in the newer release, if that is a file on disk.
func (r *Result) placeOf(f crd.Finding) (place, bool) {
	for _, candidate := range r.releases {
		if p, ok := candidate.places[f.CRD]; ok && candidate.Name == f.To {
			info, err := os.Stat(p.file)
			return p, err == nil && info.Mode().IsRegular()
		}
	}
	return place{}, false
}

func inWorkspace(workspace, file string) string {
	top, topErr := filepath.Abs(cmp.Or(workspace, "."))
	whole, fileErr := filepath.Abs(file)
	if relative, err := filepath.Rel(top, whole); cmp.Or(topErr, fileErr, err) == nil && filepath.IsLocal(relative) {
		file = relative
	}
	return filepath.ToSlash(file)
}
