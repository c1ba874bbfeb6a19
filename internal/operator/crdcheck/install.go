package crdcheck

import (
	"cmp"
	"context"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/kube/crdvalidation"
	"github.com/kreg-dev/kreg/operator/crd"
)

// refusedCRDs reports why an API server would not create the CRDs of the release to.
// A fault that the release from has too is a warning, since this upgrade did not bring it.
func refusedCRDs(ctx context.Context, from, to *release) []crd.Finding {
	if to.kind == liveCluster {
		return nil
	}
	byName := func(a, b *definition) int { return cmp.Compare(a.Name, b.Name) }
	definitions := slices.SortedFunc(slices.Values(to.CRDs), byName)
	perCRD, _ := parallel.Map(runtime.GOMAXPROCS(0), definitions, func(d *definition) ([]crd.Finding, error) {
		findings := refusals(ctx, d)
		var earlier []crd.Finding
		if before := from.find(d.Name); before != nil && len(findings) > 0 {
			earlier = refusals(ctx, before)
		}
		for i := range findings {
			f := &findings[i]
			if slices.Contains(earlier, *f) {
				f.Severity = crd.Warning
				f.Message += " (it refused the old one too)"
			}
			f.From = from.Name
			f.To = to.Name
		}
		return findings, nil
	})
	return slices.Concat(perCRD...)
}

func refusals(ctx context.Context, d *definition) []crd.Finding {
	var findings []crd.Finding
	for _, fault := range crdvalidation.Validate(ctx, d) {
		findings = append(findings, refusal(d, fault))
	}
	return findings
}

// refusal places a fault at its version and at the field whose schema has it.
func refusal(d *definition, fault *field.Error) crd.Finding {
	f := crd.Finding{Severity: crd.Breaking, Check: "invalid-crd", CRD: d.Name}
	setting := fault.Field
	if match := regexp.MustCompile(`^spec\.versions\[(\d+)\]\.(.*)`).FindStringSubmatch(setting); match != nil {
		index, _ := strconv.Atoi(match[1])
		f.Version = d.Spec.Versions[index].Name
		setting = match[2]
	}
	if inSchema, found := strings.CutPrefix(setting, "schema.openAPIV3Schema"); found {
		f.Path, setting = fieldPath(inSchema)
	}
	f.Message = "an API server refuses the CRD: "
	if setting != "" {
		f.Message += setting + ": "
	}
	f.Message += brief.Line(fault.ErrorBody())
	return f
}

// fieldPath splits a path in a schema into the field of an object, and the keyword of its schema.
func fieldPath(inSchema string) (path, keyword string) {
	step := regexp.MustCompile(`^\.(?:properties\[(.*?)\]|items\b|additionalProperties\b)`)
	for {
		match := step.FindStringSubmatch(inSchema)
		if match == nil {
			return cmp.Or(strings.TrimPrefix(path, "."), "."), strings.TrimPrefix(inSchema, ".")
		}
		switch match[0] {
		case ".items":
			path += "[*]"
		case ".additionalProperties":
			path += ".*"
		default:
			path += "." + match[1]
		}
		inSchema = inSchema[len(match[0]):]
	}
}
