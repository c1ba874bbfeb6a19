package cli

import (
	"slices"

	"github.com/urfave/cli/v2"
)

// allCommands returns the tree of commands, hidden ones included, in the order in which a user meets them.
func allCommands() []*cli.Command {
	return slices.Concat(
		category("Start here",
			runCommand(),
			upCommand(),
			group("cluster", "make kind clusters that pull through the registry",
				clusterCreateCommand(),
				clusterAttachCommand(),
				clusterListCommand(),
				clusterDeleteCommand(),
				clusterConfigCommand(),
				clusterConfigMapCommand()),
			loadCommand()),
		category("Pin and replay",
			reportCommand(),
			lockCommand(),
			pullCommand(),
			exportCommand(),
			importCommand(),
			relayCommand()),
		category("Fixture images",
			buildCommand(),
			retagCommand(),
			publishCommand()),
		category("Operators",
			group("bundle", "install, convert, validate and build operator bundles",
				bundleApplyCommand(),
				bundleConvertCommand(),
				bundleValidateCommand(),
				bundleBuildCommand()),
			group("catalog", "build, check and install operator catalogs, without opm",
				catalogBuildCommand(),
				catalogRenderCommand(),
				catalogValidateCommand(),
				catalogGraphCommand(),
				catalogApplyCommand()),
			group("fake-operator", "make an operator for tests",
				fakeOperatorCreateCommand(),
				fakeOperatorRunCommand()),
			group("upgrade", "test an operator's upgrades",
				upgradeTestCommand()),
			group("crd", "check that CRDs are safe to upgrade",
				crdCheckCommand())),
		category("The registry",
			statusCommand(),
			doctorCommand(),
			logsCommand(),
			imagesCommand(),
			rmCommand(),
			pruneCommand(),
			downCommand(),
			serveCommand(),
			backgroundCommand()),
		category("About kreg",
			versionCommand(),
			completionCommand(),
			completeCommand(),
			healthCommand()),
	)
}

func category(name string, commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		command.Category = name
	}
	return commands
}

func group(name, usage string, commands ...*cli.Command) *cli.Command {
	return &cli.Command{Name: name, Usage: usage, Subcommands: commands}
}
