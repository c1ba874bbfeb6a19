package crd

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// CheckObjects runs objects through the API server's pruning, defaulting,
// schema and CEL code, and reports each one that the release to would reject
// or take a field from. A problem is only a warning if from already rejects
// the object, lacks its kind or drops that field; pass the zero Release to have
// every problem count.
//
// Objects of kinds that neither release defines are skipped. Webhooks are not
// called, and no allowance is made for validation ratcheting.
func CheckObjects(ctx context.Context, from, to Release, objects []*unstructured.Unstructured) ([]Finding, error) {
	var findings []Finding
	check := objectCheck{from: from, to: to, admissions: map[*apiVersion]*admission{}}
	for _, obj := range objects {
		found, err := check.object(ctx, obj)
		if err != nil {
			return nil, err
		}
		findings = append(findings, found...)
	}
	return findings, nil
}

// An objectCheck judges objects against one upgrade.
type objectCheck struct {
	from, to Release
	// admissions holds compiled schemas, since compiling CEL costs far more than running it.
	admissions map[*apiVersion]*admission
}

func (c objectCheck) object(ctx context.Context, obj *unstructured.Unstructured) ([]Finding, error) {
	gvk := obj.GroupVersionKind()
	before := c.from.defining(gvk.Group, gvk.Kind)
	after := c.to.defining(gvk.Group, gvk.Kind)
	if before == nil && after == nil {
		return nil, nil
	}
	findings, err := c.problems(ctx, after, obj)
	if err != nil {
		return nil, err
	}
	hasFrom := c.from.Name != "" || c.from.CRDs != nil
	if len(findings) > 0 && hasFrom {
		earlier, err := c.problems(ctx, before, obj)
		if err != nil {
			return nil, err
		}
		downgradeExcused(findings, earlier)
	}
	// CEL reports a cancelled context as a broken rule.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	name := cmp.Or(obj.GetName(), obj.GetGenerateName()+"*")
	for i := range findings {
		f := &findings[i]
		f.CRD = cmp.Or(after, before).Name
		f.Version = gvk.Version
		f.Object = path.Join(obj.GetNamespace(), name)
		f.From = c.from.Name
		f.To = c.to.Name
	}
	return findings, nil
}

// downgradeExcused makes a warning of each finding that an earlier problem excuses.
func downgradeExcused(findings, earlier []Finding) {
	for i, f := range findings {
		if slices.ContainsFunc(earlier, func(old Finding) bool { return excuses(old, f) }) {
			findings[i].Severity = Warning
			findings[i].Message += " (it did not fit before the upgrade either)"
		}
	}
}

// excuses tells whether an object's old problem means that f breaks nothing that
// worked. Any rejection excuses another, since a message quotes the limit that a
// release may have loosened, and a schema error hides the failures of CEL rules.
func excuses(old, f Finding) bool {
	if old.Check == "object-rejected" {
		return old.Path == "" || f.Check == old.Check
	}
	rest, within := strings.CutPrefix(f.Path, old.Path)
	return within && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func (c objectCheck) admissionOf(d *definition, v *apiVersion) (*admission, error) {
	if known := c.admissions[v]; known != nil {
		return known, nil
	}
	compiled, err := newAdmission(d, v)
	if err != nil {
		return nil, fmt.Errorf("the API server cannot use the schema of %s %s: %w", d.Name, v.Name, err)
	}
	c.admissions[v] = compiled
	return compiled, nil
}

// problems returns what happens to obj on its way into storage under d, which may be nil.
func (c objectCheck) problems(ctx context.Context, d *definition, obj *unstructured.Unstructured) ([]Finding, error) {
	var r report
	if d == nil {
		r.add(Breaking, "object-rejected", "", "rejected: its CRD is removed", "", "")
		return r.findings, nil
	}
	v := findVersion(d, obj.GroupVersionKind().Version)
	if v == nil || !v.Served {
		r.add(Breaking, "object-rejected", "", "rejected: its version is not served", "", "")
		return r.findings, nil
	}
	served, err := c.admissionOf(d, v)
	if err != nil {
		return nil, err
	}
	result := obj.DeepCopy()
	pruned, problems := served.admit(ctx, result)
	for _, lost := range pruned {
		r.add(Breaking, "object-pruned", lost, "loses this field", "", "")
	}
	if storage := storageVersion(d); storage != nil && storage != v && !hasWebhook(d) {
		stored, err := c.admissionOf(d, storage)
		if err != nil {
			return nil, err
		}
		for _, lost := range stored.prune(result) {
			r.add(Breaking, "object-pruned", lost, "loses this field when stored as "+storage.Name, "", "")
		}
	}
	for _, problem := range problems {
		r.add(Breaking, "object-rejected", fieldPath(problem), "rejected: "+problem.ErrorBody(), "", "")
	}
	slices.SortFunc(r.findings, func(a, b Finding) int { return strings.Compare(a.Path+a.Message, b.Path+b.Message) })
	return slices.Compact(r.findings), nil
}

func fieldPath(problem *field.Error) string {
	if problem.Field == "" || problem.Field == "<nil>" {
		return "."
	}
	return problem.Field
}
