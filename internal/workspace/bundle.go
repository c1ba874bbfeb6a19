package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/bundles"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// ValidateBundle lists the problems of a source's bundle. They are not an error.
func (w *Workspace) ValidateBundle(
	ctx context.Context, source string, options bundles.ValidateOptions,
) (bundles.Verdict, error) {
	return bundles.Validate(ctx, w.sources(ctx), source, options)
}

// ConvertBundle returns the plain manifests that install a source's bundle.
func (w *Workspace) ConvertBundle(ctx context.Context, source string, options bundle.Options) (*bundle.Result, error) {
	return bundles.Convert(ctx, w.sources(ctx), source, options)
}

// ApplyBundle installs or upgrades a source's bundle in a cluster, without OLM.
func (w *Workspace) ApplyBundle(
	ctx context.Context, options bundles.ApplyOptions, cluster kube.Options,
) (bundles.Applied, error) {
	c, err := kube.Connect(w.withDiagnosis(cluster))
	if err != nil {
		return bundles.Applied{}, err
	}
	return bundles.Applier{Opener: w.sources(ctx), Kube: c, Log: w.log}.Apply(ctx, options)
}

// BuildBundle stores a bundle's image under each tag. A fault in the bundle or
// in a tag starts no daemon.
func (w *Workspace) BuildBundle(ctx context.Context, options bundles.BuildOptions) ([]bundles.Built, error) {
	var tags [][]imageref.Ref
	for _, tag := range options.Tags {
		names, err := w.namesOfTag(tag)
		if err != nil {
			return nil, err
		}
		tags = append(tags, names)
	}
	img, err := bundles.Build(ctx, w.sources(ctx), options)
	if err != nil {
		return nil, err
	}
	c, err := w.registry(ctx)
	if err != nil {
		return nil, err
	}
	var results []bundles.Built
	for _, names := range tags {
		built, err := img.Store(ctx, c, names)
		if err != nil {
			return nil, err
		}
		results = append(results, built)
	}
	return results, nil
}

// namesOfTag returns the names under which the daemon serves the value of a --tag.
func (w *Workspace) namesOfTag(tag string) ([]imageref.Ref, error) {
	home, err := w.Home()
	if err != nil {
		return nil, err
	}
	names, err := home.Served(tag)
	if err != nil {
		return nil, UsageErrorf("--tag: %w", err)
	}
	return names, nil
}
