package workspace

import (
	"context"
	"errors"

	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/image"
)

// PullOptions say what to pull. The zero value is kreg.lock, for the nodes' platform.
type PullOptions struct {
	Names []string
	// Manifests are files or directories of Kubernetes objects, or "-" for standard input.
	Manifests []string
	// Platforms, unless nil, replace the nodes'. Empty ones mean all.
	Platforms *image.Platforms
}

// Pull fetches images into the cache, and counts them as pulled. If only some
// fail, the error comes with the results of the others.
func (w *Workspace) Pull(ctx context.Context, options PullOptions) ([]pull.Result, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	requests, err := w.pullRequests(options, p.LockPath())
	if err != nil {
		return nil, err
	}
	c, err := w.activeRegistry(ctx)
	if err != nil {
		return nil, err
	}
	puller, err := w.puller(ctx, c)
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
	results, pullErr := puller.Requested(ctx, requests, p.DeclaresStandIn)
	recordErr := puller.Record(ctx, results)
	return results, errors.Join(pullErr, recordErr)
}

// pullRequests needs no daemon, so that a mistake does not start one.
func (w *Workspace) pullRequests(options PullOptions, lockPath string) ([]pull.Request, error) {
	home, err := w.Home()
	if err != nil {
		return nil, err
	}
	selection := pull.Selection{Manifests: options.Manifests, Stdin: w.options.Stdin}
	for _, name := range options.Names {
		ref, err := home.Parse(name)
		if err != nil {
			return nil, UsageErrorf("%w", err)
		}
		selection.Images = append(selection.Images, ref)
	}
	return selection.Requests(home, lockPath, w.log)
}
