package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/host/selfimage"
	"github.com/kreg-dev/kreg/internal/operator/fakeoperator"
)

// CreateFakeOperator stores an operator's images, bundles and catalog. The images
// run this kreg, built for the nodes' architecture.
func (w *Workspace) CreateFakeOperator(
	ctx context.Context, options fakeoperator.Options, to fakeoperator.Destination,
) (fakeoperator.Created, error) {
	operator, err := fakeoperator.New(options)
	if err != nil {
		return fakeoperator.Created{}, UsageErrorf("%w", err)
	}
	c, err := w.registry(ctx)
	if err != nil {
		return fakeoperator.Created{}, err
	}
	if _, err := operator.Repository(c.Home(), to); err != nil {
		return fakeoperator.Created{}, UsageErrorf("%w", err)
	}
	binary, err := selfimage.Find(ctx, w.nodePlatform(ctx)[0].Architecture, w.log)
	if err != nil {
		return fakeoperator.Created{}, err
	}
	base, err := binary.Image(ctx)
	if err != nil {
		return fakeoperator.Created{}, err
	}
	return operator.Create(ctx, w.catalogBuilder(ctx, c), base, to)
}
