package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/fixture/build"
)

// BuildOptions say what to build. The zero value is every image whose inputs changed.
type BuildOptions struct {
	Names []string
	// From, unless nil, replaces kreg.yaml's publishTo as the place to look for published images.
	From *string
	// Force builds the named images even if their inputs are unchanged.
	Force bool
	// DryRun stores nothing under the images' names.
	DryRun bool
}

// Build brings the images of kreg.yaml up to date. If only some fail, the error
// comes with the results of the others.
func (w *Workspace) Build(ctx context.Context, options BuildOptions) ([]build.Result, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	home, err := w.Home()
	if err != nil {
		return nil, err
	}
	prefix, err := w.publishPrefix("--from", options.From)
	if err != nil {
		return nil, err
	}
	// A mistyped name should not start the daemon.
	if _, err := p.Select(home, options.Names); err != nil {
		return nil, err
	}
	retagger, err := w.retagger(ctx)
	if err != nil {
		return nil, err
	}
	builder := build.Builder{
		Client:      retagger.Kreg,
		Project:     p,
		Engine:      w.engine,
		Loader:      w.loader(retagger.Kreg),
		Retagger:    retagger,
		PublishedTo: prefix,
		Log:         w.log,
		Force:       options.Force,
		DryRun:      options.DryRun,
	}
	return builder.Build(ctx, options.Names)
}
