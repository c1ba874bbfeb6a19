package cli

import (
	"context"
	"runtime"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/image"
)

func platformFlag(byDefault string) cli.Flag {
	return &cli.StringSliceFlag{Name: "platform", Usage: "take `OS/ARCH`, such as linux/arm64, or all; can be repeated", DefaultText: byDefault}
}

// chosenPlatforms returns those of --platform, and reports whether it was given.
func (inv *invocation) chosenPlatforms() (pull.Platforms, bool, error) {
	if !inv.flags.IsSet("platform") {
		return nil, false, nil
	}
	platforms, err := image.ParsePlatforms(inv.flags.StringSlice("platform"))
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
