package workspace

import (
	"context"
	"os"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/fixture/load"
)

// Load stores the images of sources under their own names, or the one image of one
// source under tags. If only some fail, the error comes with the results of the others.
func (w *Workspace) Load(ctx context.Context, sources, tags []string) ([]load.Result, error) {
	c, err := w.registry(ctx)
	if err != nil {
		return nil, err
	}
	return w.loader(c).LoadAll(ctx, sources, tags)
}

func (w *Workspace) loader(c *client.Client) *load.Loader {
	// The engine's loopback does not lead to a registry that runs elsewhere.
	alwaysSave := os.Getenv("KREG_ALWAYS_SAVE") != "" || w.external()
	return &load.Loader{
		Client:        c,
		Engine:        func(ctx context.Context) (load.Engine, error) { return w.engine(ctx) },
		NodePlatforms: w.nodePlatform,
		AlwaysSave:    alwaysSave,
		Stdin:         w.options.Stdin,
		Log:           w.log,
		Progress:      w.progress,
	}
}
