package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/image"
)

func platformFlag(byDefault string) cli.Flag {
	return &cli.StringSliceFlag{
		Name: "platform", DefaultText: byDefault,
		Usage: "take `OS/ARCH`, such as linux/arm64, or all; can be repeated",
	}
}

// parsePlatforms returns those of --platform. Without it, that is all.
func parsePlatforms(flags *cli.Context) (image.Platforms, error) {
	if !flags.IsSet("platform") {
		return nil, nil
	}
	platforms, err := image.ParsePlatforms(flags.StringSlice("platform"))
	if err != nil {
		return nil, usageErrorf("--platform: %w", err)
	}
	return platforms, nil
}
