package upgrade

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/deploy"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
)

// pathRun is one path on its way through one cluster.
type pathRun struct {
	*suite
	index  int
	chain  []*release
	steps  []func(context.Context) error // what does each of result.Steps
	result outcome.Path
	notes  []string // of the step that is running

	cluster    string // its name, if the path made it
	kubeconfig string
	kube       *kube.Client
	// foreignCRDs were in the cluster before the path, and ownCRDs are its releases'.
	foreignCRDs, ownCRDs []string
	// dirty is set if the path left something in the cluster.
	dirty bool

	// operator and sampler keep apart what the releases and the samples made.
	operator, sampler *deploy.Target
	deployed          int // how many releases have been
	rendered          *deploy.Rendered
	installed         []kube.Ref
	ready             readyState
	samples           []*sample
	podsBefore        map[string]*podSet // by the name of the check
}

func (s *suite) newRun(index int, names []string) *pathRun {
	r := &pathRun{
		suite:      s,
		index:      index,
		kubeconfig: filepath.Join(s.dir, fmt.Sprint("kubeconfig-", index)),
		result:     outcome.Path{Name: strings.Join(names, " -> "), Releases: names, Status: outcome.Skipped},
	}
	for _, name := range names {
		r.chain = append(r.chain, s.releases[name])
	}
	r.add(0, outcome.Cluster, "", r.connect)
	for i, setup := range s.Plan.Setup {
		r.add(0, outcome.Setup, setup.Name, func(ctx context.Context) error { return r.setUp(ctx, setup, s.setup[i]) })
	}
	for hop := range r.chain {
		r.addHop(hop)
	}
	last := len(r.chain) - 1
	r.add(last, outcome.DeleteSamples, "", r.deleteSamples)
	r.add(last, outcome.Uninstall, "", func(ctx context.Context) error { return r.operator.Uninstall(ctx) })
	r.add(last, outcome.CleanUp, "", r.cleanUp)
	return r
}

func (r *pathRun) addHop(hop int) {
	release := r.chain[hop]
	add := func(name outcome.StepName, wanted bool, do func(context.Context, int) error) {
		if wanted {
			r.add(hop, name, "", func(ctx context.Context) error { return do(ctx, hop) })
		}
	}
	first := hop == 0
	add(outcome.Before, len(release.spec.Before) > 0, r.runBefore)
	add(outcome.Install, first, r.install)
	add(outcome.CRDCheck, !first, r.checkCRDs)
	add(outcome.Upgrade, !first, r.upgrade)
	add(outcome.Ready, true, r.awaitReady)
	add(outcome.StaleCRDs, !first && release.Method == "helm", r.checkStaleCRDs)
	add(outcome.Intact, !first, r.confirmSamples)
	add(outcome.After, len(release.spec.After) > 0, r.runAfter)
	add(outcome.Samples, len(r.samplesAt(hop)) > 0, r.applySamples)
	for _, check := range r.checksAt(hop) {
		r.add(hop, outcome.Checks, check.Name, func(ctx context.Context) error { return r.check(ctx, hop, check) })
	}
	add(outcome.Steady, true, r.confirmSteady)
}

func (r *pathRun) add(hop int, name outcome.StepName, detail string, do func(context.Context) error) {
	step := outcome.Step{Name: name, Detail: detail, Hop: hop, Status: outcome.Skipped}
	r.result.Steps = append(r.result.Steps, step)
	r.steps = append(r.steps, do)
}

// run runs the steps until one fails, and then the last, which cleans up.
func (r *pathRun) run(ctx context.Context) {
	r.Log.Infof("Path %s", r.result.Name)
	start := time.Now()
	last := len(r.steps) - 1
	for i := range last {
		passed := r.runStep(ctx, i)
		if !passed {
			break
		}
	}
	// Evidence and clean-up are needed after an interrupt too.
	after := context.WithoutCancel(ctx)
	failed := r.result.Failure() != nil && ctx.Err() == nil
	if failed {
		r.saveEvidence(after)
	}
	if failed && r.Keep && r.kube != nil {
		r.keep()
	} else {
		cleaned := r.runStep(after, last)
		r.dirty = !cleaned
	}
	r.result.Seconds = secondsSince(start)
	r.result.Status = outcome.Passed
	if r.result.Failure() != nil {
		r.result.Status = outcome.Failed
	}
}

func (r *pathRun) runStep(ctx context.Context, i int) (passed bool) {
	result := &r.result.Steps[i]
	ctx, cancel := r.stepContext(ctx, result.Name)
	defer cancel()
	start := time.Now()
	r.notes = nil
	err := r.steps[i](ctx)

	result.Seconds = secondsSince(start)
	result.Notes = r.notes
	result.Status = outcome.Passed
	verdict := "ok  "
	if err != nil {
		verdict = "FAIL"
		result.Status = outcome.Failed
		result.Error = err.Error()
		if errors.Is(ctx.Err(), context.Canceled) {
			result.Error = "interrupted"
		}
	}
	r.Log.Infof("  %s %s (%.1fs)", verdict, r.result.Title(*result), result.Seconds)
	for _, note := range r.notes {
		r.Log.Infof("       %s", note)
	}
	return err == nil
}

// stepContext gives a step its time limit.
func (r *pathRun) stepContext(ctx context.Context, step outcome.StepName) (context.Context, context.CancelFunc) {
	switch step {
	case outcome.Cluster, outcome.Checks:
		// A node image can take long to come, and a check has a limit of its own.
		return context.WithCancel(ctx)
	case outcome.CleanUp:
		return context.WithTimeout(ctx, max(r.Plan.Timeout, minCleanUpTime))
	case outcome.Steady:
		return context.WithTimeout(ctx, r.Plan.Timeout+*r.Plan.Settle)
	default:
		return context.WithTimeout(ctx, r.Plan.Timeout)
	}
}

func (r *pathRun) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func secondsSince(start time.Time) float64 {
	return float64(time.Since(start).Milliseconds()) / 1000
}
