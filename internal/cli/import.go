package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/export"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

func importCommand() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "store the images of an archive from `kreg export`",
		ArgsUsage: "FILE",
		Description: "FILE may be compressed, or - for standard input. An archive that is truncated or corrupt\n" +
			"is refused, and changes no name.",
		Flags:  []cli.Flag{outputFlag()},
		Action: action(exactly(1), runImport),
	}
}

func runImport(ctx context.Context, inv *invocation) error {
	name, in, size := inv.args[0], inv.streams.In, int64(0)
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if info.IsDir() {
			return fmt.Errorf("%s is a folder; give the file that `kreg export` wrote, or use `kreg load` for an OCI directory", name)
		}
		in, size = file, info.Size()
	} else if name = "standard input"; isTerminal(in) {
		return usageErrorf("standard input is the terminal; pipe the archive in, or name a file")
	} else {
		in = interruptible(ctx, in)
	}
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	display := inv.progress()
	transfer := display.Start("import", size)
	images, err := export.Import(ctx, c, io.TeeReader(in, transfer))
	transfer.Done(err)
	display.Close()
	if err != nil {
		return fmt.Errorf("cannot import %s: %w", name, err)
	}
	var moved []imageref.Ref
	for _, image := range images {
		if image.Ref.Tag != "" && image.Origin != api.Pinned {
			moved = append(moved, image.Ref.WithDigest(""))
		}
	}
	if err := inv.forgetTags(ctx, c, moved...); err != nil {
		return err
	}
	return printArchived(inv, c, images)
}
