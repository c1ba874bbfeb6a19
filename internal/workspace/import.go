package workspace

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/export"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Import stores the content of the archive at path, or for "-" of the one in stdin.
func (w *Workspace) Import(ctx context.Context, path string, stdin io.Reader) ([]export.Image, error) {
	input, err := export.Open(path, stdin)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	c, err := w.registry(ctx)
	if err != nil {
		return nil, err
	}
	display := w.progress()
	defer display.Close()
	return input.Import(ctx, c, display)
}

// startImport returns once the daemon has what kind needs of a new cluster's archive, if
// there is one. The rest is imported until await, which must be called, returns.
func (w *Workspace) startImport(
	ctx context.Context, c *client.Client, options cluster.CreateOptions,
) (await func() error, err error) {
	done := func() error { return nil }
	if options.Archive == "" {
		return done, nil
	}
	nodeImages, err := nodeImageRefs(c.Home(), options)
	if err != nil {
		return nil, err
	}
	input, err := export.Open(options.Archive, w.options.Stdin)
	if err != nil {
		return nil, err
	}
	importAll := func() error {
		defer input.Close()
		// The terminal is kind's meanwhile, so there is no display.
		_, err := input.Import(ctx, c, nil)
		return err
	}
	w.log.Infof("Importing %s", options.Archive)
	if !input.ImportFirst(ctx, c, nodeImages) {
		return done, importAll()
	}
	var rest errgroup.Group
	rest.Go(importAll)
	return rest.Wait, nil
}

// nodeImageRefs leaves out what is not a name, such as an image's ID.
func nodeImageRefs(home imageref.Home, options cluster.CreateOptions) ([]imageref.Ref, error) {
	names, err := options.Images()
	var refs []imageref.Ref
	for _, name := range names {
		if ref, err := home.Parse(name); err == nil {
			refs = append(refs, ref)
		}
	}
	return refs, err
}
