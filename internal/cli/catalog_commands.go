package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/catalogbuild"
)

const catalogSourceHelp = "A SOURCE is a bundle (a directory, a tar or an image), a directory of bundles, a file-based catalog " +
	"(a directory, a file, an image, or - for standard input), or the file of one of opm's basic and semver templates."

// catalogCommands work on operator catalogs.
func catalogCommands() []*cli.Command {
	return []*cli.Command{{
		Name:  "catalog",
		Usage: "build, check and install operator catalogs, without opm",
		Subcommands: []*cli.Command{
			catalogBuildCommand(),
			catalogRenderCommand(),
			catalogValidateCommand(),
			catalogGraphCommand(),
			catalogApplyCommand(),
		},
	}}
}

// catalogs returns a builder that starts the registry only for an image that it alone can have.
func (inv *invocation) catalogs() (catalogbuild.Builder, error) {
	c, err := inv.client()
	return catalogbuild.Builder{Client: c, Log: inv.log, Opener: inv.sources()}, err
}
