package cli

import (
	"context"
	"fmt"
	"maps"
		"slices"

	"github.com/kreg-dev/kreg/internal/access"
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/daemon"
)

// adoptSettings gives kreg.yaml's settings to a registry that has none. One that
// has others keeps them, since only up changes settings.
func (inv *invocation) adoptSettings(ctx context.Context, c *client.Client, runtime daemon.Runtime) error {
	p, err := inv.project()
	if err != nil || (len(p.Upstreams) == 0 && p.Parent == nil && len(p.Direct) == 0 && len(p.CAFiles) == 0) {
		return err
	}
	stored, err := c.Settings(ctx)
	if err != nil {
		return err
	}
	want, err := inv.mergeSettings(ctx, stored, nil)
	if err != nil {
		return err
	}
	if !sameRoutes(stored, api.Settings{}) {
		if !sameRoutes(stored, want) {
			inv.log.Warn("the registry's upstream settings differ from kreg.yaml's: run `kreg up` to apply them")
		}
		return nil
	}
	if err := checkReachable(want, runtime); err != nil {
		return err
	}
	return c.SetSettings(ctx, want)
}

// sameRoutes reports whether two settings send pulls the same way.
func sameRoutes(a, b api.Settings) bool {
	return maps.Equal(upstreamURLs(a), upstreamURLs(b)) && slices.Equal(a.Direct, b.Direct) && a.CAs == b.CAs
}

// upstreamURLs returns the URL of each named upstream, and of the parent.
func upstreamURLs(settings api.Settings) map[string]string {
	urls := map[string]string{}
	for host, upstream := range settings.Upstreams {
		urls[host] = upstream.URL
	}
	if settings.Parent != nil {
		urls["the parent"] = settings.Parent.URL
	}
	return urls
}

// checkReachable refuses an upstream that a container would look for in itself.
func checkReachable(settings api.Settings, runtime daemon.Runtime) error {
	urls := upstreamURLs(settings)
	for _, host := range slices.Sorted(maps.Keys(urls)) {
		if runtime == daemon.Container && daemon.IsLoopbackURL(urls[host]) {
			return fmt.Errorf(`%s is mapped to %s, but inside the registry's container that address is the container itself. Use one of:
  - the name of a container on the kind network, such as http://my-mock:5000
  - an address of this machine that containers reach: the kind network's gateway, or host.docker.internal on Docker Desktop
  - `+"`kreg up --runtime process`, if no cluster needs the registry", host, urls[host])
		}
	}
	return nil
}

// mergeSettings lays kreg.yaml, and then the --upstream flags, over stored.
func (inv *invocation) mergeSettings(ctx context.Context, stored api.Settings, upstreams map[string]string) (api.Settings, error) {
	p, err := inv.project()
	if err != nil {
		return api.Settings{}, err
	}
	return access.Settings(ctx, stored, p, upstreams, inv.log)
}
