package workspace

import (
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/image"
)

// PullOptions say what to pull. The zero value is kreg.lock, for the nodes' platform.
type PullOptions struct {
	// Names are images, and addresses of files and repositories.
	Names []string
	// Manifests are files or directories of Kubernetes objects, or "-" for standard input.
	Manifests []string
	// Platforms, unless nil, replace the nodes'. Empty ones mean all.
	Platforms *image.Platforms
}

// Pull fetches images and items into the cache, and counts them as pulled. If only some
// fail, the error comes with the results of the others.
func (w *Workspace) Pull(ctx context.Context, options PullOptions) ([]pull.Result, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	wanted, err := w.selectPulls(options, p.LockPath())
	if err != nil {
		return nil, err
	}
	puller, err := w.activePuller(ctx)
	if err != nil {
		return nil, err
	}
	if options.Platforms != nil {
		puller.Platforms = *options.Platforms
		puller.RequirePlatform = true
	} else {
		puller.Platforms = w.nodePlatform(ctx)
	}
	puller.Progress = w.progress()
	defer puller.Progress.Close()
	results, err := puller.All(ctx, wanted, p.DeclaresStandIn)
	if err != nil {
		w.logHints(ctx, unpulled(wanted, results))
	}
	return results, err
}

// unpulled returns a failure for each wanted image that is not among results.
func unpulled(wanted pull.Wanted, results []pull.Result) []api.Pull {
	var failures []api.Pull
	for _, request := range wanted.Images {
		name := request.Ref.WithDigest("").String()
		if !slices.ContainsFunc(results, func(result pull.Result) bool { return result.Name == name }) {
			failures = append(failures, api.Pull{Name: name, Source: api.Failed})
		}
	}
	return failures
}

// selectPulls needs no daemon, so that a mistake does not start one.
func (w *Workspace) selectPulls(options PullOptions, lockPath string) (pull.Wanted, error) {
	home, err := w.Home()
	if err != nil {
		return pull.Wanted{}, err
	}
	selection := pull.Selection{Manifests: options.Manifests, Stdin: w.options.Stdin}
	for _, name := range options.Names {
		if err := selection.Add(home, name); err != nil {
			return pull.Wanted{}, UsageErrorf("%w", err)
		}
	}
	return selection.Resolve(home, lockPath, w.log)
}
