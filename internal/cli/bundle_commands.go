package cli

import "github.com/urfave/cli/v2"

// bundleCommands work on operator bundles.
func bundleCommands() []*cli.Command {
	return []*cli.Command{{
		Name:        "bundle",
		Usage:       "convert, validate and build operator bundles",
		Subcommands: []*cli.Command{bundleConvertCommand(), bundleValidateCommand(), bundleBuildCommand()},
	}}
}
