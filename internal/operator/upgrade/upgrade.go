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

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/crdcheck"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/deploy"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/selector"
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
	result := &outcome.Report{Status: outcome.Passed}
	if result.Releases, err = s.fetch(ctx); err != nil {
		return nil, err
	}
	stopped := opts.DryRun
	for i, names := range opts.Plan.Paths {
		r := s.newRun(i, names)
		if !stopped && ctx.Err() == nil {
			r.run(ctx)
		}
		// In a shared cluster, what one path could not remove would taint the next.
		stopped = stopped || opts.Clusters == nil && r.dirty
		result.Paths = append(result.Paths, r.result)
	}
	if result.Count(outcome.Failed) > 0 {
		result.Status = outcome.Failed
	} else if result.Count(outcome.Skipped) > 0 {
		result.Status = outcome.Skipped
	}
	return result, nil
}

// fetch gets every release that a path uses, so that a mistake in the last one
// does not wait behind a cluster.
func (s *suite) fetch(ctx context.Context) (releases []outcome.Release, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Plan.Timeout*time.Duration(len(s.Plan.Releases)+len(s.Plan.Setup)))
	defer cancel()
	fetcher := deploy.Fetcher{Plan: s.Plan, Store: s.Store, Dir: s.dir}
	var errs []error
	if s.Plan.Accept != "" {
		s.accept, err = crdcheck.ReadAccept(s.Plan.Path(s.Plan.Accept))
		errs = append(errs, err)
	}
	s.setup = make([]*deploy.Release, len(s.Plan.Setup))
	for i, step := range s.Plan.Setup {
		if step.Run != "" {
			continue
		}
		if s.setup[i], err = fetcher.Fetch(ctx, step.Source); err != nil {
			errs = append(errs, fmt.Errorf("setup %s: %w", step.Name, err))
		}
	}
	for i, spec := range s.Plan.Releases {
		if !slices.Contains(slices.Concat(s.Plan.Paths...), spec.Name) {
			continue
		}
		r, err := s.fetchRelease(ctx, fetcher, &s.Plan.Releases[i])
		if err != nil {
			errs = append(errs, fmt.Errorf("release %s: %w", spec.Name, err))
			continue
		}
		s.releases[spec.Name] = r
		entry := outcome.Release{Name: spec.Name, Version: r.Version, Method: r.Method, Source: r.Location}
		if selector.Is(spec.Version) {
			entry.Selector = spec.Version
			s.Log.Infof("Release %s: %s is %s", spec.Name, spec.Version, r.Version)
		}
		releases = append(releases, entry)
	}
	return releases, errors.Join(errs...)
}

func (s *suite) fetchRelease(ctx context.Context, fetcher deploy.Fetcher, spec *plan.Release) (r *release, err error) {
	r = &release{spec: spec}
	if r.Release, err = fetcher.Fetch(ctx, spec.Source); err != nil {
		return nil, err
	}
	for _, check := range slices.Concat(s.Plan.Checks, spec.Checks) {
		if r.Version == "" && check.Equals != nil && strings.Contains(*check.Equals, plan.Placeholder) {
			return nil, fmt.Errorf("the check %q uses %s: give the release a version", check.Name, plan.Placeholder)
		}
	}
	if slices.ContainsFunc(s.Plan.Paths, func(path []string) bool { return path[0] == spec.Name }) {
		if r.firstSamples, err = fetcher.Objects(ctx, r.Release, s.Plan.Samples); err != nil {
			return nil, err
		}
	}
	r.samples, err = fetcher.Objects(ctx, r.Release, spec.Samples)
	return r, err
}
