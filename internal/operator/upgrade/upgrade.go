// Package upgrade runs a plan: it takes a cluster through each chain of an
// operator's releases, and checks at every hop that its users would be unharmed.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/crdcheck"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/deploy"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

// Clusters makes a cluster for each path.
type Clusters interface {
	// Create returns the name of a new cluster, which it makes current in kubeconfig.
	Create(ctx context.Context, kubeconfig string) (string, error)
	Delete(ctx context.Context, name, kubeconfig string) error
}

// Options say what to test, and where.
type Options struct {
	Plan  *plan.Plan
	Store deploy.Store
	// Gateway is what charts, manifests and git's tags are downloaded through.
	Gateway program.Gateway
	// Unwired may be nil.
	Unwired olm.WiringCheck
	// Env is added to the variables of the plan's commands.
	Env []string
	// LoadHint, unless nil, returns the cure for an image that the engine has and kreg lacks, or "".
	LoadHint func(ctx context.Context, image string) string
	// Clusters is nil to run every path in the cluster whose context Kube names.
	Clusters Clusters
	Kube     kube.Options
	// Keep leaves the cluster of a failed path as it is.
	Keep bool
	// DryRun stops once the releases are chosen and read.
	DryRun bool
	// Artifacts is the directory that takes the evidence of failures.
	Artifacts string
	Log       logrus.FieldLogger
}

// suite is a plan with everything that it names at hand.
type suite struct {
	Options
	dir      string
	accept   *crdcheck.AcceptFile
	setup    []*deploy.Release // nil for a command
	releases map[string]*release
}

type release struct {
	spec *plan.Release
	*deploy.Release
	// samples are its own, and firstSamples the plan's, if a path starts here.
	samples, firstSamples []*unstructured.Unstructured
}

// Run tests each path of the plan. A path that fails is in the report, and is
// not an error; a plan that cannot be started is.
func Run(ctx context.Context, opts Options) (*outcome.Report, error) {
	if opts.Clusters == nil && opts.Kube.Context == "" && !opts.DryRun {
		return nil, errors.New("an existing cluster is used only when its context is named")
	}
	dir, err := os.MkdirTemp("", "kreg-upgrade-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	s := &suite{Options: opts, dir: dir, releases: map[string]*release{}}
	releases, err := s.fetch(ctx)
	if err != nil {
		return nil, err
	}
	report := &outcome.Report{Releases: releases, Paths: s.runPaths(ctx)}
	switch {
	case report.Count(outcome.Failed) > 0:
		report.Status = outcome.Failed
	case report.Count(outcome.Skipped) > 0:
		report.Status = outcome.Skipped
	default:
		report.Status = outcome.Passed
	}
	return report, nil
}

func (s *suite) runPaths(ctx context.Context) []outcome.Path {
	var results []outcome.Path
	skip := s.DryRun
	for i, names := range s.Plan.Paths {
		path := s.newRun(i, names)
		if !skip && ctx.Err() == nil {
			path.run(ctx)
		}
		// In a shared cluster, what one path could not remove would taint the next.
		if s.Clusters == nil && path.dirty {
			skip = true
		}
		results = append(results, path.result)
	}
	return results
}

// fetch gets every release that a path uses, so that a mistake in the last one
// does not wait behind a cluster.
func (s *suite) fetch(ctx context.Context) ([]outcome.Release, error) {
	sources := len(s.Plan.Releases) + len(s.Plan.Setup)
	ctx, cancel := context.WithTimeout(ctx, s.Plan.Timeout*time.Duration(sources))
	defer cancel()
	fetcher := deploy.Fetcher{Plan: s.Plan, Store: s.Store, Gateway: s.Gateway, Dir: s.dir}
	acceptErr := s.readAccept()
	setupErr := s.fetchSetup(ctx, fetcher)
	releases, releasesErr := s.fetchReleases(ctx, fetcher)
	return releases, errors.Join(acceptErr, setupErr, releasesErr)
}

func (s *suite) readAccept() (err error) {
	if s.Plan.Accept == "" {
		return nil
	}
	s.accept, err = crdcheck.ReadAccept(s.Plan.Path(s.Plan.Accept))
	return err
}

func (s *suite) fetchSetup(ctx context.Context, fetcher deploy.Fetcher) error {
	var errs []error
	s.setup = make([]*deploy.Release, len(s.Plan.Setup))
	for i, step := range s.Plan.Setup {
		if step.Run != "" {
			continue
		}
		fetched, err := fetcher.Fetch(ctx, step.Source)
		if err != nil {
			errs = append(errs, fmt.Errorf("setup %s: %w", step.Name, err))
			continue
		}
		s.setup[i] = fetched
	}
	return errors.Join(errs...)
}

func (s *suite) fetchReleases(ctx context.Context, fetcher deploy.Fetcher) ([]outcome.Release, error) {
	var entries []outcome.Release
	var errs []error
	used := slices.Concat(s.Plan.Paths...)
	for i, spec := range s.Plan.Releases {
		if !slices.Contains(used, spec.Name) {
			continue
		}
		r, err := s.fetchRelease(ctx, fetcher, &s.Plan.Releases[i])
		if err != nil {
			errs = append(errs, fmt.Errorf("release %s: %w", spec.Name, err))
			continue
		}
		s.releases[spec.Name] = r
		s.warnOfImages(ctx, r)
		entry := outcome.Release{Name: spec.Name, Version: r.Version, Method: r.Method, Source: r.Location}
		if r.Selector != "" {
			entry.Selector = r.Selector
			s.Log.Infof("Release %s: %s is %s", spec.Name, r.Selector, r.Version)
		}
		entries = append(entries, entry)
	}
	return entries, errors.Join(errs...)
}

func (s *suite) fetchRelease(ctx context.Context, fetcher deploy.Fetcher, spec *plan.Release) (*release, error) {
	fetched, err := fetcher.Fetch(ctx, spec.Source)
	if err != nil {
		return nil, err
	}
	for _, check := range slices.Concat(s.Plan.Checks, spec.Checks) {
		needsVersion := check.Equals != nil && strings.Contains(*check.Equals, plan.Placeholder)
		if needsVersion && fetched.Version == "" {
			return nil, fmt.Errorf("the check %q uses %s: give the release a version", check.Name, plan.Placeholder)
		}
	}
	r := &release{spec: spec, Release: fetched}
	startsAPath := slices.ContainsFunc(s.Plan.Paths, func(path []string) bool { return path[0] == spec.Name })
	if startsAPath {
		r.firstSamples, err = fetcher.Objects(ctx, fetched, s.Plan.Samples)
		if err != nil {
			return nil, err
		}
	}
	r.samples, err = fetcher.Objects(ctx, fetched, spec.Samples)
	if err != nil {
		return nil, err
	}
	return r, nil
}
