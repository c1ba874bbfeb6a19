package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/fixture/publish"
)

// PublishOptions say where images go.
type PublishOptions struct {
	// To, unless nil, is a prefix in a registry, in place of the one that kreg.yaml gives.
	To *string
	// Overwrite moves a tag that exists with another digest.
	Overwrite bool
	// DryRun only looks.
	DryRun bool
}

// Publish pushes the named images, or those that kreg.yaml builds, to a real
// registry. After a failed push, the error comes with the results before it.
func (w *Workspace) Publish(ctx context.Context, names []string, options PublishOptions) ([]publish.Result, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	prefix, err := w.publishPrefix("--to", options.To)
	if err != nil {
		return nil, err
	}
	c, err := w.registry(ctx)
	if err != nil {
		return nil, err
	}
	upstreams, err := w.upstreams(ctx)
	if err != nil {
		return nil, err
	}
	publisher := publish.Publisher{
		Client:    c,
		Project:   p,
		Upstreams: upstreams,
		Log:       w.log,
		To:        prefix,
		Overwrite: options.Overwrite,
		DryRun:    options.DryRun,
	}
	return publisher.Publish(ctx, names)
}

// publishPrefix returns the prefix that a flag gave, or else that of kreg.yaml, or else "".
func (w *Workspace) publishPrefix(flag string, given *string) (string, error) {
	p, err := w.project()
	if err != nil {
		return "", err
	}
	home, err := w.Home()
	if err != nil {
		return "", err
	}
	if given == nil {
		return publish.ProjectPrefix(home, p)
	}
	if err := publish.CheckPrefix(home, *given); err != nil {
		return "", UsageErrorf("%s: %w", flag, err)
	}
	return *given, nil
}
