package cli

import (
	"context"
	"runtime"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/access"
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/lockfile"
	"github.com/kreg-dev/kreg/internal/pull"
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
	return upstream.New(access.Options(settings, access.Logins{Project: p, Log: inv.log}, c.Home()))
}

// lockFile reads the project's kreg.lock, which is empty if there is none.
func (inv *invocation) lockFile() (*lockfile.File, error) {
	p, err := inv.project()
	if err != nil {
		return nil, err
	}
	return lockfile.Read(p.LockPath())
}

// puller returns one with no platforms and no progress display.
func (inv *invocation) puller(ctx context.Context, c *client.Client) (*pull.Puller, error) {
	p, err := inv.project()
	if err != nil {
		return nil, err
	}
	return pull.New(ctx, c, p, inv.log)
}

func platformFlag(byDefault string) cli.Flag {
	return &cli.StringSliceFlag{Name: "platform", Usage: "take `OS/ARCH`, such as linux/arm64, or all; can be repeated", DefaultText: byDefault}
}

// chosenPlatforms returns those of --platform, and reports whether it was given.
func (inv *invocation) chosenPlatforms() (pull.Platforms, bool, error) {
	if !inv.flags.IsSet("platform") {
		return nil, false, nil
	}
	platforms, err := pull.ParsePlatforms(inv.flags.StringSlice("platform"))
	if err != nil {
		return nil, true, usageErrorf("--platform: %w", err)
	}
	return platforms, true, nil
}

// enginePlatform is that of the nodes, or with no engine the one that nodes on
// this machine would have.
func (inv *invocation) enginePlatform(ctx context.Context) pull.Platforms {
	if e, err := inv.engine(ctx); err == nil {
		return pull.Platforms{e.Platform}
	}
	return pull.Platforms{{OS: "linux", Architecture: runtime.GOARCH}}
}
