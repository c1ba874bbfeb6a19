package workspace

import (
	"context"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/project"
)

// PublishLocked copies kreg.lock, with these platforms of its images, to a parent
// cache. If only some fail, the error comes with the results of the others.
func (w *Workspace) PublishLocked(
	ctx context.Context, platforms image.Platforms, options PublishOptions,
) ([]pull.Published, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	url, err := parentURL(p, options.To)
	if err != nil {
		return nil, err
	}
	c, err := w.registry(ctx)
	if err != nil {
		return nil, err
	}
	puller, err := w.puller(ctx, c)
	if err != nil {
		return nil, err
	}
	if puller.Lock.Len() == 0 {
		return nil, fmt.Errorf("%s pins nothing; run your tests and then `kreg lock`", p.LockPath())
	}
	parent, err := w.upstreamsWith(api.Settings{Parent: &api.Upstream{URL: url}, CAs: puller.Settings.CAs})
	if err != nil {
		return nil, err
	}
	puller.Platforms = platforms
	puller.Progress = w.progress()
	defer puller.Progress.Close()
	return puller.Publish(ctx, pull.Target{Client: parent, Overwrite: options.Overwrite, DryRun: options.DryRun})
}

// parentURL returns the cache that --to names, or else the parent of kreg.yaml.
func parentURL(p *project.Project, to *string) (string, error) {
	var prefix, parent string
	if to != nil {
		prefix = *to
	}
	if p.Parent != nil {
		parent = p.Parent.URL
	}
	if prefix == "" && parent == "" {
		return "", UsageErrorf("--locked needs --to PREFIX, or a parent in kreg.yaml")
	}
	url, err := pull.TargetURL(prefix, parent)
	if err != nil {
		return "", UsageErrorf("--to: %w", err)
	}
	return url, nil
}
