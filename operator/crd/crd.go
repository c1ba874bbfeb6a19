// Package crd tells whether one release's CustomResourceDefinitions can
// replace another's without hurting the objects and clients that exist.
//
// [Compare] reasons from the definitions alone. [CheckObjects] runs real
// objects through the API server's own code. Neither needs a cluster, and
// neither changes its arguments.
package crd

import (
	"cmp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	apiVersion = apiextensionsv1.CustomResourceDefinitionVersion
	schema     = apiextensionsv1.JSONSchemaProps
)

// A Release is the CRDs that one version of an operator installs.
type Release struct {
	// Name labels the release in findings.
	Name string
	// CRDs have distinct names. Those read from a cluster should keep their
	// status, which lists the versions that objects are stored in.
	CRDs []*apiextensionsv1.CustomResourceDefinition
}

// Compare reports what each upgrade in a chain of releases, oldest first, can
// break. A change with no finding is safe: every object that was valid stays
// valid and keeps its fields.
//
// Findings are ordered by upgrade, then by CRD.
func Compare(releases ...Release) []Finding {
	var findings []Finding
	stored := storageHistory{}
	patterns := patternVerdicts{}
	for i := 1; i < len(releases); i++ {
		from, to := releases[i-1], releases[i]
		stored.record(from)
		byName := func(a, b *definition) int { return cmp.Compare(a.Name, b.Name) }
		for _, before := range slices.SortedFunc(slices.Values(from.CRDs), byName) {
			r := report{base: Finding{CRD: before.Name, From: from.Name, To: to.Name}, patterns: patterns}
			r.definition(before, to.successor(before), stored)
			findings = append(findings, r.findings...)
		}
	}
	return findings
}

// successor returns the CRD that takes the place of before, or nil.
func (r Release) successor(before *definition) *definition {
	for _, d := range r.CRDs {
		if d.Name == before.Name {
			return d
		}
	}
	return r.defining(before.Spec.Group, before.Spec.Names.Kind)
}

// defining returns the CRD of a kind, or nil.
func (r Release) defining(group, kind string) *definition {
	for _, d := range r.CRDs {
		if d.Spec.Group == group && d.Spec.Names.Kind == kind {
			return d
		}
	}
	return nil
}
