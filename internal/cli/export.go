package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/export"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write images and files to one OCI archive, for `kreg import`",
		ArgsUsage: "FILE [NAME|URL...]",
		Description: "Writes what is named, or all images that are stored or locked, with their names, origins and\n" +
			"referrers, and the project's files, charts, git refs and Go modules. FILE may be - for standard\n" +
			"output. The same content gives the same bytes.",
		Flags: []cli.Flag{
			&cli.BoolFlag{
				Name:  "locked",
				Usage: "write all that kreg.lock pins, or fail, and the Go modules: no stand-in or pushed image",
			},
			outputFlag(),
		},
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
	options := export.Options{Names: names, Locked: inv.flags.Bool("locked"), Path: path, Stdout: inv.streams.Out}
	if options.Locked && len(names) > 0 {
		return usageErrorf("--locked exports all of kreg.lock, so it takes no names")
	}
	images, err := inv.ws.Export(ctx, options)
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
	names := []archived{}
	for _, image := range images {
		name := archived{Kind: image.Item.Kind, Name: image.Name()}
		if name.Kind != api.KindImage {
			name.Name.Name = image.Item.Key()
			name.Digest = image.Item.Digest
		}
		names = append(names, name)
	}
	return printResult(inv, names, func(w io.Writer) {
		modules := 0
		for _, image := range images {
			switch image.Item.Kind {
			case api.KindImage:
				fmt.Fprintln(w, home.Format(image.Ref))
			case api.KindModule:
				modules++
			default:
				fmt.Fprintln(w, image.Item.Key(), lockfile.Content(image.Item))
			}
		}
		if modules > 0 {
			fmt.Fprintln(w, describeModules(modules))
		}
	})
}

// archived is one entry of the JSON output of export and import.
type archived struct {
	// Kind is empty for an image.
	Kind api.Kind `json:"kind,omitempty"`
	api.Name
}
