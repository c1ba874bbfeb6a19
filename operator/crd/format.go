package crd

import (
	"math"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

func (r *report) format(n *node) {
	if n.after.Format == "" || n.after.Format == n.before.Format && n.after.Type == n.before.Type {
		return
	}
	was, is := enforcedFormat(n.before), enforcedFormat(n.after)
	upper, lower := n.oldBounds()
	var safe bool
	switch is {
	case "", was, "int64", "double", "password":
		safe = true
	case "int32":
		safe = upper.limit <= math.MaxInt32 && lower.limit <= -math.MinInt32
	case "float":
		safe = n.before.Type == "integer" || max(upper.limit, lower.limit) <= math.MaxFloat32
	case "uuid", "isbn":
		safe = strings.HasPrefix(was, is)
	case "k8slongname":
		safe = was == "k8sshortname"
	}
	if !safe {
		r.tightened(n, "format", "changed", n.before.Format, n.after.Format)
	}
}

// enforcedFormat returns a format in the API server's spelling, or "" if the
// API server ignores it.
func enforcedFormat(s *schema) string {
	probe := spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{s.Type}, Format: s.Format}}
	if len(validation.GetUnrecognizedFormats(&probe, environment.DefaultCompatibilityVersion())) > 0 {
		return ""
	}
	return strings.ReplaceAll(s.Format, "-", "")
}
