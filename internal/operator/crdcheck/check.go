// Package crdcheck owns the job behind `kreg crd check`: it reads releases from
// wherever they are, has package crd judge them, and reports the findings.
package crdcheck

import (
	"context"
	"io"
	"slices"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/crd"
)

// Options say what to check.
type Options struct {
	// Releases are two or more sources, oldest first.
	Releases []string
	// Objects are sources of objects to try against each upgrade. When the
	// first release is a cluster, its objects are tried too.
	Objects []string
	Accept  *AcceptFile
	// HelmValues and HelmSet are given to helm for every chart.
	HelmValues, HelmSet []string
	Cluster             kube.Options
	// OpenBundle reads a bundle image or archive. Calls do not overlap.
	OpenBundle func(ctx context.Context, source string) (*bundle.Bundle, error)
	// Gateway is what charts are downloaded through.
	Gateway program.Gateway
	Stdin   io.Reader
	Log     logrus.FieldLogger
}

// Result is the outcome of a check.
type Result struct {
	Findings []Finding `json:"findings"`
	// Breaking and Warnings do not count accepted findings.
	Breaking int `json:"breaking"`
	Warnings int `json:"warnings"`
	Accepted int `json:"accepted"`
	// CRDs counts the distinct CRDs of all releases, and Objects those of their kinds that were tried.
	CRDs    int `json:"crds"`
	Objects int `json:"objects"`

	releases []*release
}

// Finding is a finding and what the accept file says of it.
type Finding struct {
	crd.Finding
	// Accepted is the reason for which the finding does not count.
	Accepted string `json:"accepted,omitempty"`
}

// Run checks each upgrade in a chain of releases. Findings are not an error.
func Run(ctx context.Context, opts Options) (*Result, error) {
	in := &reader{Options: opts}
	releases, err := in.readReleases(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := in.readObjects(ctx, releases)
	if err != nil {
		return nil, err
	}
	findings, err := judge(ctx, releases, objects)
	if err != nil {
		return nil, err
	}

	result := &Result{Findings: []Finding{}, CRDs: countCRDs(releases), Objects: len(objects), releases: releases}
	for _, f := range findings {
		reason := opts.Accept.Reason(f)
		result.Findings = append(result.Findings, Finding{f, reason})
		switch {
		case reason != "":
			result.Accepted++
		case f.Severity == crd.Breaking:
			result.Breaking++
		default:
			result.Warnings++
		}
	}
	for _, place := range opts.Accept.unused(findings) {
		opts.Log.Warnf("%s accepts nothing; correct or remove the entry", place)
	}
	return result, nil
}

// judge returns the findings of each upgrade in turn.
func judge(ctx context.Context, releases []*release, objects []*unstructured.Unstructured) ([]crd.Finding, error) {
	chain := make([]crd.Release, len(releases))
	for i, r := range releases {
		chain[i] = r.Release
	}
	findings := crd.Compare(chain...)

	// An object's problem is reported at the upgrade that causes it.
	type problem struct{ crd, object, path, check string }
	key := func(f crd.Finding) problem { return problem{f.CRD, f.Object, f.Path, f.Check} }
	reported := map[problem]bool{}
	repeated := func(f crd.Finding) bool { return f.Severity == crd.Warning && reported[key(f)] }
	for i := 1; i < len(releases); i++ {
		problems, err := crd.CheckObjects(ctx, chain[i-1], chain[i], objects)
		if err != nil {
			return nil, err
		}
		problems = slices.DeleteFunc(problems, repeated)
		for _, f := range problems {
			reported[key(f)] = true
		}
		from, to := releases[i-1], releases[i]
		findings = slices.Concat(findings, refusedCRDs(ctx, from, to), leftBehindByHelm(from, to), problems)
	}
	// The API server's code reports a cancelled context as a fault.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	position := func(f crd.Finding) int {
		return slices.IndexFunc(chain, func(r crd.Release) bool { return r.Name == f.To })
	}
	slices.SortStableFunc(findings, func(a, b crd.Finding) int { return position(a) - position(b) })
	return findings, nil
}

func countCRDs(releases []*release) int {
	names := map[string]bool{}
	for _, r := range releases {
		for _, d := range r.CRDs {
			names[d.Name] = true
		}
	}
	return len(names)
}
