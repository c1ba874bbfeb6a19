package cli

import (
	"context"

	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/engine"
	"github.com/kreg-dev/kreg/internal/nodeimage"
	"github.com/kreg-dev/kreg/internal/pull"
)

// nodeImage gets a node image into the engine through the registry, and returns
// the name to give to kind.
func (inv *invocation) nodeImage(ctx context.Context, c *client.Client, e *engine.Engine, cluster, image string) (string, error) {
	p, err := inv.project()
	if err != nil {
		return "", err
	}
	provider, err := nodeimage.New(ctx, c, e, p, cluster, inv.log)
	if err != nil {
		return "", err
	}
	provider.Puller.Progress = inv.progress()
	defer provider.Puller.Progress.Close()
	return provider.Ensure(ctx, image)
}

// missingLocked names the images of kreg.lock that the registry does not hold whole.
func (inv *invocation) missingLocked(ctx context.Context, c *client.Client) ([]string, error) {
	lock, err := inv.lockFile()
	if err != nil || len(lock.Refs()) == 0 {
		return nil, err
	}
	missing, err := pull.Missing(ctx, c, lock.Refs(), inv.enginePlatform(ctx))
	var names []string
	for _, ref := range missing {
		names = append(names, ref.String())
	}
	return names, err
}
