package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/operator/crdcheck"
)

// CheckCRDs reports what each upgrade in a chain of releases can break. It supplies
// the options' OpenBundle, Gateway, Stdin and Log.
func (w *Workspace) CheckCRDs(ctx context.Context, options crdcheck.Options) (*crdcheck.Result, error) {
	options.OpenBundle = w.sources(ctx).Bundle
	options.Gateway = w.gateway
	options.Stdin = w.options.Stdin
	options.Log = w.log
	return crdcheck.Run(ctx, options)
}
