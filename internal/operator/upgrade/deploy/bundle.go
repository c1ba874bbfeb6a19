package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/bundles"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// converted is a bundle that is installed as plain manifests.
type converted struct {
	bundle          *bundle.Bundle
	opts            bundle.Options
	image, replaces string
}

func (f Fetcher) fetchBundle(ctx context.Context, s plan.Source, r *Release) error {
	b, err := f.Store.Bundle(ctx, cmp.Or(r.path, f.locate(r.Location)))
	if err != nil {
		return err
	}
	c := &converted{bundle: b, opts: bundle.Options{
		TargetNamespaces: s.Bundle.TargetNamespaces,
		Certs:            bundle.CertProvider(s.Bundle.Certs),
		OmitCustomKinds:  s.Bundle.OmitCustomKinds,
		// With one CA for all releases, the old pod stays trusted during a rollout.
		CertDir: filepath.Join(f.Dir, "certs"),
	}}
	if b.CSV != nil {
		r.Version = cmp.Or(r.Version, b.CSV.Spec.Version.String())
	}
	if s.Image != nil {
		c.replaces = s.Image.Replaces
		c.image, err = r.imageName(s.Image)
		if err != nil {
			return err
		}
	}
	// A bundle that cannot be converted should not cost a cluster to find out.
	rendered, err := c.render(ctx, &Target{Namespace: f.Plan.Namespace})
	if err != nil {
		return source.Blame(r.Location, err)
	}
	r.method = c
	r.Images = imagesOf(rendered.Objects)
	return nil
}

func (c *converted) render(_ context.Context, t *Target) (*Rendered, error) {
	opts := c.opts
	opts.Namespace = t.Namespace
	result, err := bundle.Convert(c.bundle, opts)
	if err != nil {
		return nil, err
	}
	if c.image != "" {
		if err := replaceImage(result.Objects, c.image, c.replaces); err != nil {
			return nil, err
		}
	}
	return &Rendered{Objects: result.Objects, Warnings: bundles.WarningsForCluster(result)}, nil
}

// deploy removes what only the last bundle had, as OLM would.
func (c *converted) deploy(ctx context.Context, t *Target, r *Rendered) ([]kube.Ref, error) {
	refs, err := t.Apply(ctx, r.Objects)
	if errors.Is(err, kube.ErrNotServed) {
		return nil, fmt.Errorf("%w: install its CRD in a setup step, or leave it out with the bundle's omitCustomKinds", err)
	}
	if err != nil {
		return nil, err
	}
	dropped := slices.DeleteFunc(t.bundleObjects, func(old kube.Ref) bool {
		return survivesUninstall(old) || !slices.Contains(t.Created, old) || slices.ContainsFunc(refs, old.Same)
	})
	t.bundleObjects = slices.Clone(refs)
	return refs, t.Kube.Delete(ctx, dropped...)
}
