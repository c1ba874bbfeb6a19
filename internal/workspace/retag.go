package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/fixture/retag"
)

// Retag serves an image, or that of a branch's head, under another name.
func (w *Workspace) Retag(ctx context.Context, request retag.Request) (retag.Result, error) {
	retagger, err := w.retagger(ctx)
	if err != nil {
		return retag.Result{}, err
	}
	return retagger.Retag(ctx, request)
}

// retagger returns one whose names, like a pod's, follow the project's pins.
func (w *Workspace) retagger(ctx context.Context) (*retag.Retagger, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	puller, err := w.activePuller(ctx)
	if err != nil {
		return nil, err
	}
	return &retag.Retagger{Resolver: puller.Resolver, Dir: p.Dir, Gateway: w.gateway}, nil
}
