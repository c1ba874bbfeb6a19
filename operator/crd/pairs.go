package crd

import (
	"fmt"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/version"
)

// versionPairs reports objects that do not survive the move from one version
// of a CRD to another. With no webhook, the API server converts an object by
// changing its apiVersion and pruning it.
func (r *report) versionPairs(before, after *definition) {
	if hasWebhook(after) {
		return
	}
	reported := slices.Clone(r.findings)
	for source, target := range orderedPairs(after) {
		hasObjects := inUse(source) || inUse(findVersion(before, source.Name))
		if !hasObjects || !movesTo(source, target) {
			continue
		}
		for _, f := range r.versionPair(before, after, source, target) {
			repeats := func(earlier Finding) bool { return earlier.Version == f.Version && sameChange(f, earlier) }
			if slices.ContainsFunc(reported, repeats) {
				continue
			}
			f.SourceVersion = source.Name
			f.Message = fmt.Sprintf("from %s, with no conversion webhook: %s", source.Name, f.Message)
			r.findings = append(r.findings, f)
		}
	}
}

// orderedPairs yields each version of a CRD with each other one.
func orderedPairs(d *definition) iter.Seq2[*apiVersion, *apiVersion] {
	versions := d.Spec.Versions
	return func(yield func(*apiVersion, *apiVersion) bool) {
		for i := range versions {
			for j := range versions {
				if i != j && !yield(&versions[i], &versions[j]) {
					return
				}
			}
		}
	}
}

// versionPair returns the differences between two versions that the upgrade
// brings about. They are breaking only where existing objects take a route that
// they did not take before.
func (r *report) versionPair(before, after *definition, source, target *apiVersion) []Finding {
	diff := func(from, to *schema) []Finding {
		pair := report{base: r.base, patterns: r.patterns}
		pair.base.Version = target.Name
		pair.schemas(from, to)
		return pair.findings
	}
	oldSource := findVersion(before, source.Name)
	oldTarget := findVersion(before, target.Name)
	isNewRoute := hasWebhook(before) || !inUse(oldTarget) || (target.Storage && !oldTarget.Storage)
	if inUse(oldSource) && isNewRoute {
		findings := diff(rootSchema(before, oldSource), rootSchema(after, target))
		for i, f := range findings {
			if f.Check == "default" { // Stored objects already hold their version's defaults.
				findings[i].Severity = Warning
			}
		}
		return findings
	}
	findings := diff(rootSchema(after, source), rootSchema(after, target))
	if oldSource != nil && oldTarget != nil {
		known := diff(rootSchema(before, oldSource), rootSchema(before, oldTarget))
		findings = slices.DeleteFunc(findings, func(f Finding) bool {
			return slices.ContainsFunc(known, func(g Finding) bool { return sameChange(f, g) })
		})
	}
	for i := range findings {
		findings[i].Severity = Warning
	}
	return findings
}

func sameChange(a, b Finding) bool { return a.Check == b.Check && a.Path == b.Path }

func inUse(v *apiVersion) bool { return v != nil && (v.Served || v.Storage) }

// movesTo tells whether objects of one version pass through another: the API
// server stores them in it, or clients prefer it.
func movesTo(source, target *apiVersion) bool {
	preferred := target.Served && version.CompareKubeAwareVersionStrings(target.Name, source.Name) > 0
	return target.Storage || preferred
}

// versionsDiffer tells whether some version cannot hold the objects of another.
func versionsDiffer(d *definition) bool {
	var r report
	for source, target := range orderedPairs(d) {
		r.schemas(rootSchema(d, source), rootSchema(d, target))
	}
	return slices.ContainsFunc(r.findings, func(f Finding) bool { return f.Severity == Breaking })
}
