package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/hermetic/export"
)

// Export writes an archive for Import, and returns the images and files in it.
func (w *Workspace) Export(ctx context.Context, options export.Options) ([]export.Image, error) {
	c, err := w.registry(ctx)
	if err != nil {
		return nil, err
	}
	puller, err := w.puller(ctx, c)
	if err != nil {
		return nil, err
	}
	exporter := export.Exporter{Puller: puller, Platforms: w.nodePlatform, Progress: w.progress}
	return exporter.Export(ctx, options)
}
