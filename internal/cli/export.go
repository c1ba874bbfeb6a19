package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/export"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write images to one OCI archive, for `kreg import`",
		ArgsUsage: "FILE [NAME...]",
		Description: "Writes the named images, or all that is stored or locked, with their names, origins and\n" +
			"referrers. FILE may be - for standard output. The same images give the same bytes.",
		Flags:  []cli.Flag{outputFlag()},
		Action: action(atLeast(1), runExport),
	}
}

func runExport(ctx context.Context, inv *invocation) error {
	path, names := inv.args[0], inv.args[1:]
	if path == "-" && inv.flags.IsSet("output") {
		return usageErrorf("standard output holds the archive, so -o does not apply")
	}
	if path == "-" && isTerminal(inv.streams.Out) {
		return usageErrorf("the archive would go to the terminal; redirect it, or name a file")
	}
	images, err := inv.ws.Export(ctx, export.Options{Names: names, Path: path, Stdout: inv.streams.Out})
	if err != nil {
		return err
	}
	if path == "-" {
		return nil
	}
	return printArchived(inv, images)
}

func printArchived(inv *invocation, images []export.Image) error {
	home, err := inv.ws.Home()
	if err != nil {
		return err
	}
	names := []api.Name{}
	for _, image := range images {
		names = append(names, image.Name())
	}
	return printResult(inv, names, func(w io.Writer) {
		for _, image := range images {
			fmt.Fprintln(w, home.Format(image.Ref))
		}
	})
}
