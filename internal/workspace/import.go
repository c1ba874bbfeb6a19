package workspace

import (
	"context"
	"io"

	"github.com/kreg-dev/kreg/internal/hermetic/export"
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
