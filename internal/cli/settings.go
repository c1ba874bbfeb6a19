package cli

import (
	"context"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/host/launcher"
)

// adoptSettings gives kreg.yaml's settings to a registry that has none. One that
// has others keeps them, since only up changes settings.
func (inv *invocation) adoptSettings(ctx context.Context, c *client.Client, runtime launcher.Runtime) error {
	p, err := inv.project()
	if err != nil || (len(p.Upstreams) == 0 && p.Parent == nil && len(p.Direct) == 0 && len(p.CAFiles) == 0) {
		return err
	}
	stored, err := c.Settings(ctx)
	if err != nil {
		return err
	}
	if !launcher.SameRoutes(stored, api.Settings{}) {
		want, err := egress.Routes(stored, p, nil)
		if err == nil && !launcher.SameRoutes(stored, want) {
			inv.log.Warn("the registry's upstream settings differ from kreg.yaml's: run `kreg up` to apply them")
		}
		return err
	}
	want, err := inv.mergeSettings(ctx, stored, nil)
	if err != nil {
		return err
	}
	if err := launcher.CheckReachable(want, runtime); err != nil {
		return err
	}
	return c.SetSettings(ctx, want)
}

// mergeSettings lays kreg.yaml, and then the --upstream flags, over stored.
func (inv *invocation) mergeSettings(ctx context.Context, stored api.Settings, upstreams map[string]string) (api.Settings, error) {
	p, err := inv.project()
	if err != nil {
		return api.Settings{}, err
	}
	return egress.Settings(ctx, stored, p, upstreams, inv.log)
}

// upstreamFlags returns the URLs of --upstream by host. An empty one ends an override.
func (inv *invocation) upstreamFlags() (map[string]string, error) {
	urls := map[string]string{}
	for _, pair := range inv.list("upstream") {
		host, url, found := strings.Cut(pair, "=")
		if !found || host == "" {
			return nil, usageErrorf("--upstream takes HOST=URL, such as docker.io=https://mirror.example.com")
		}
		urls[host] = url
	}
	return urls, nil
}
