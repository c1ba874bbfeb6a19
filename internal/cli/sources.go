package cli

import (
	"context"

	"github.com/kreg-dev/kreg/internal/access"
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/source"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// sourceHelp explains the SOURCE argument.
const sourceHelp = "SOURCE is a directory, a tar (- for standard input), a saved image, or an image in kreg or any other registry."

// sources returns the opener of SOURCE arguments.
func (inv *invocation) sources() source.Opener {
	return source.Opener{Stdin: inv.streams.In, Kreg: inv.client, Start: inv.registry, Upstreams: inv.directUpstreams, Lock: inv.lockFile}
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
	if settings, err = access.Settings(ctx, api.Settings{}, p, nil, inv.log); err != nil {
		return nil, err
	}
	return inv.upstreamsWith(c, settings)
}
