package cli

import (
	"context"

	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/imageref"
)

// client returns a client of the registry that the flags and kreg.yaml choose,
// whether or not it runs.
func (inv *invocation) client() (*client.Client, error) {
	if address := inv.flags.String("registry"); address != "" {
		c, err := client.New(address)
		if err != nil {
			return nil, usageErrorf("--registry: %w", err)
		}
		return c, nil
	}
	port := imageref.DefaultPort
	if inv.flags.IsSet("port") {
		port = inv.flags.Int("port")
	}
	if port < 1 || port > 65535 {
		return nil, usageErrorf("--port %d is not between 1 and 65535", port)
	}
	return client.Local(port), nil
}

// registry is like client, but starts the registry if it is down.
func (inv *invocation) registry(ctx context.Context) (*client.Client, error) {
	c, err := inv.client()
	if err != nil {
		return nil, err
	}
	_, err = c.Status(ctx)
	return c, err
}
