package crd

import (
	"math"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

func (r *report) format(n *node) {
	unchanged := n.after.Format == n.before.Format && n.after.Type == n.before.Type
	if n.after.Format == "" || unchanged || n.meetsNewFormat() {
		return
	}
	r.tightened(n, "format", "changed", n.before.Format, n.after.Format)
}

// meetsNewFormat tells whether every old value has the new format.
func (n *node) meetsNewFormat() bool {
	was, is := enforcedFormat(n.before), enforcedFormat(n.after)
	upper, lower := n.oldBounds()
	switch is {
	case "", was, "int64", "double", "password":
		return true
	case "int32":
		return upper.limit <= math.MaxInt32 && lower.limit <= -math.MinInt32
	case "float":
		return n.before.Type == "integer" || max(upper.limit, lower.limit) <= math.MaxFloat32
	case "uuid", "isbn":
		return strings.HasPrefix(was, is)
	case "k8slongname":
		return was == "k8sshortname"
	}
	return false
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
