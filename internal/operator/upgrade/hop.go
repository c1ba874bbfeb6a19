package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/deploy"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

func (r *pathRun) target(namespace, name string) *deploy.Target {
	return &deploy.Target{
		Kube:       r.kube,
		Kubeconfig: r.kubeconfig,
		Namespace:  namespace,
		Name:       name,
		Log:        r.Log,
		Unwired:    r.Unwired,
	}
}

// setUp runs again for each path, so in a shared cluster it finds its own work.
func (r *pathRun) setUp(ctx context.Context, step plan.Setup, source *deploy.Release) error {
	if source == nil {
		return r.shell(ctx, 0, step.Run)
	}
	target := r.target(step.Namespace, step.Name)
	target.Adopt = true
	rendered, err := source.Render(ctx, target)
	if err != nil {
		return err
	}
	r.noteWarnings(rendered)
	refs, err := source.Deploy(ctx, target, rendered)
	if err != nil {
		return err
	}
	return r.kube.Wait(ctx, refs...)
}

// render works out a release's objects, and claims its CRDs for the clean-up.
func (r *pathRun) render(ctx context.Context, hop int) error {
	rendered, err := r.chain[hop].Render(ctx, r.operator)
	if err != nil {
		return err
	}
	r.rendered = rendered
	r.noteWarnings(rendered)
	var foreign []string
	for _, crd := range rendered.CRDs {
		if slices.Contains(r.foreignCRDs, crd.Name) {
			foreign = append(foreign, crd.Name)
		} else if !slices.Contains(r.ownCRDs, crd.Name) {
			r.ownCRDs = append(r.ownCRDs, crd.Name)
		}
	}
	if len(foreign) > 0 {
		removal := "kubectl --context " + r.kube.Context + " delete crd " + strings.Join(foreign, " ")
		return fmt.Errorf("%s already has the operator's CRDs, so the path would not start clean, "+
			"and kreg deletes only what it made: drop --context, or run `%s`", r.kube.Context, removal)
	}
	return nil
}

func (r *pathRun) noteWarnings(rendered *deploy.Rendered) {
	for _, warning := range rendered.Warnings {
		r.notef("%s", warning)
	}
}

func (r *pathRun) install(ctx context.Context, hop int) error {
	if err := r.render(ctx, hop); err != nil {
		return err
	}
	if r.cluster == "" {
		if err := r.confirmNotInstalled(ctx); err != nil {
			return err
		}
	}
	return r.deploy(ctx, hop)
}

// confirmNotInstalled refuses a shared cluster that has a workload of the rendered release.
func (r *pathRun) confirmNotInstalled(ctx context.Context) error {
	for _, ref := range kube.RefsOf(r.rendered.Objects) {
		if !kube.IsWorkload(ref) {
			continue
		}
		ref.Namespace = cmp.Or(ref.Namespace, r.Plan.Namespace)
		if _, err := r.kube.Get(ctx, ref); err == nil {
			return fmt.Errorf("%s already has the operator's %s, so the path would not start clean: "+
				"drop --context, or uninstall the operator", r.kube.Context, ref)
		}
	}
	return nil
}

func (r *pathRun) deploy(ctx context.Context, hop int) error {
	refs, err := r.chain[hop].Deploy(ctx, r.operator, r.rendered)
	if err != nil {
		return err
	}
	r.installed = refs
	r.deployed++
	return nil
}

func (r *pathRun) upgrade(ctx context.Context, hop int) error {
	samplesErr := r.rememberSamples(ctx)
	podsErr := r.rememberPods(ctx, hop)
	if err := errors.Join(samplesErr, podsErr); err != nil {
		return err
	}
	applyCRDs := r.Plan.ApplyCRDs
	if own := r.chain[hop].spec.ApplyCRDs; own != nil {
		applyCRDs = *own
	}
	if crds := r.rendered.InstallOnly; applyCRDs && len(crds) > 0 {
		if _, err := r.operator.Apply(ctx, crds); err != nil {
			return err
		}
		r.notef("applied the chart's crds/ first, as its users must")
	}
	err := r.deploy(ctx, hop)
	return r.withStaleCRDs(ctx, err)
}

func (r *pathRun) awaitReady(ctx context.Context, hop int) error {
	err := r.kube.Wait(ctx, r.installed...)
	if hop > 0 {
		err = r.withStaleCRDs(ctx, err)
	}
	if err != nil {
		return err
	}
	return r.rememberReady(ctx)
}

// operatorPods are the first suspects when an object is not as it should be.
func (r *pathRun) operatorPods(ctx context.Context) []kube.Ref {
	var refs []kube.Ref
	for _, ref := range r.installed {
		if !kube.IsWorkload(ref) {
			continue
		}
		pods, _ := r.kube.Pods(ctx, ref) // They only add to a diagnosis.
		for _, pod := range pods {
			refs = append(refs, kube.PodRef(pod))
		}
	}
	return refs
}
