package cli

import (
	"context"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// upstreams returns a client that follows the registry's upstream settings with
// the user's logins. It works while the registry is offline.
func (inv *invocation) upstreams(ctx context.Context, c *client.Client) (*upstream.Client, error) {
	settings, err := c.Settings(ctx)
	if err != nil {
		return nil, err
	}
	return inv.upstreamsWith(c, settings)
}

func (inv *invocation) upstreamsWith(c *client.Client, settings api.Settings) (*upstream.Client, error) {
	p, err := inv.project()
	if err != nil {
		return nil, err
	}
	return upstream.New(egress.Options(settings, egress.Logins{Project: p, Log: inv.log}, c.Home()))
}

// puller returns one with no platforms and no progress display.
func (inv *invocation) puller(ctx context.Context, c *client.Client) (*pull.Puller, error) {
	p, err := inv.project()
	if err != nil {
		return nil, err
	}
	return pull.New(ctx, c, p, inv.log)
}

// directUpstreams is like upstreams, but needs no running registry: without
// one, the settings are those of kreg.yaml.
func (inv *invocation) directUpstreams(ctx context.Context) (*upstream.Client, error) {
	c, err := inv.client()
	if err != nil {
		return nil, err
	}
	settings, err := c.Settings(ctx)
	if err == nil {
		return inv.upstreamsWith(c, settings)
	}
	p, err := inv.project()
	if err != nil {
		return nil, err
	}
	if settings, err = egress.Settings(ctx, api.Settings{}, p, nil, inv.log); err != nil {
		return nil, err
	}
	return inv.upstreamsWith(c, settings)
}
