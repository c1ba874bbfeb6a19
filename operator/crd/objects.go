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
	known := admissions{}
	for _, obj := range objects {
		gvk := obj.GroupVersionKind()
		before, after := from.defining(gvk.Group, gvk.Kind), to.defining(gvk.Group, gvk.Kind)
		if before == nil && after == nil {
			continue
		}
		problems, err := known.problems(ctx, after, obj)
		if err != nil {
			return nil, err
		}
		var earlier []Finding
		if len(problems) > 0 && (from.Name != "" || from.CRDs != nil) {
			if earlier, err = known.problems(ctx, before, obj); err != nil {
				return nil, err
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if after == nil {
			after = before
		}
		for _, f := range problems {
			if slices.ContainsFunc(earlier, func(old Finding) bool { return excuses(old, f) }) {
				f.Severity, f.Message = Warning, f.Message+" (it did not fit before the upgrade either)"
			}
			f.CRD, f.Version, f.From, f.To = after.Name, gvk.Version, from.Name, to.Name
			f.Object = path.Join(obj.GetNamespace(), cmp.Or(obj.GetName(), obj.GetGenerateName()+"*"))
			findings = append(findings, f)
		}
	}
	return findings, nil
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

// admissions holds compiled schemas, since compiling CEL costs far more than running it.
type admissions map[*apiVersion]*admission

func (known admissions) of(d *definition, v *apiVersion) (*admission, error) {
	if known[v] == nil {
		a, err := newAdmission(d, v)
		if err != nil {
			return nil, fmt.Errorf("the API server cannot use the schema of %s %s: %w", d.Name, v.Name, err)
		}
		known[v] = a
	}
	return known[v], nil
}

// problems returns what happens to obj on its way into storage under d, which may be nil.
func (known admissions) problems(ctx context.Context, d *definition, obj *unstructured.Unstructured) ([]Finding, error) {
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
	a, err := known.of(d, v)
	if err != nil {
		return nil, err
	}
	result := obj.DeepCopy()
	pruned, problems := a.admit(ctx, result)
	for _, lost := range pruned {
		r.add(Breaking, "object-pruned", lost, "loses this field", "", "")
	}
	if storage := storageVersion(d); storage != nil && storage != v && !hasWebhook(d) {
		if a, err = known.of(d, storage); err != nil {
			return nil, err
		}
		for _, lost := range a.prune(result) {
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
