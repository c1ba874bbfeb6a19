package cli

import (
	"context"

	"github.com/urfave/cli/v2"
)

func importCommand() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "store the images and files of an archive from `kreg export`",
		ArgsUsage: "FILE",
		Description: "FILE may be compressed, or - for standard input. An archive that is truncated or corrupt\n" +
			"is refused, and changes no name.",
		Flags:  []cli.Flag{outputFlag()},
		Action: action(exactly(1), runImport),
	}
}

func runImport(ctx context.Context, inv *invocation) error {
	path := inv.args[0]
	if path == "-" && isTerminal(inv.streams.In) {
		return usageErrorf("standard input is the terminal; pipe the archive in, or name a file")
	}
	images, err := inv.ws.Import(ctx, path, inv.streams.In)
	if err != nil {
		return err
	}
	return printArchived(inv, images)
}
