package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/export"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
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
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	contents, err := inv.gather(ctx, c, names)
	if err != nil {
		return err
	}
	display := inv.progress()
	transfer := display.Start("export", contents.Size())
	if path == "-" {
		err = contents.Write(ctx, io.MultiWriter(inv.streams.Out, transfer))
	} else {
		err = contents.WriteFile(ctx, path, transfer)
	}
	transfer.Done(err)
	display.Close()
	if err != nil || path == "-" {
		return err
	}
	return printArchived(inv, c, contents.Images)
}

// gather completes the images that kreg holds only in part, unless it is offline.
func (inv *invocation) gather(ctx context.Context, c *client.Client, names []string) (*export.Contents, error) {
	puller, err := inv.puller(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := c.AwaitFills(ctx, func() { inv.log.Info("Waiting for downloads in progress") }); err != nil {
		return nil, err
	}
	images, err := export.Choose(ctx, c, puller.Lock, names)
	if err != nil {
		return nil, err
	}
	contents, err := export.Gather(ctx, c, images)
	if err == nil && len(contents.Incomplete) > 0 && !puller.Settings.Offline {
		var requests []pull.Request
		for _, image := range contents.Incomplete {
			requests = append(requests, pull.Request{Ref: image.Ref})
		}
		puller.Platforms, puller.Progress = inv.enginePlatform(ctx), inv.progress()
		_, failure := puller.Requested(ctx, requests, nil)
		if puller.Progress.Close(); failure != nil && ctx.Err() == nil {
			inv.log.Warn(failure)
		}
		contents, err = export.Gather(ctx, c, images)
	}
	if err != nil {
		return nil, err
	}
	for _, image := range contents.Incomplete {
		if len(names) > 0 {
			return nil, fmt.Errorf("kreg does not hold all of %s; run `kreg pull %[1]s` first", image.Ref)
		}
		inv.log.Warnf("leaving out %s, which kreg does not hold whole; `kreg pull %[1]s` fetches it", image.Ref)
	}
	if len(contents.Images) == 0 {
		return nil, errors.New("there is nothing to export; store images with `kreg pull`, `kreg load` or `kreg build`")
	}
	return contents, nil
}

func printArchived(inv *invocation, c *client.Client, images []export.Image) error {
	names := []api.Name{}
	for _, image := range images {
		names = append(names, image.Name())
	}
	return printResult(inv, names, func(w io.Writer) {
		for _, image := range images {
			fmt.Fprintln(w, c.Home().Format(image.Ref))
		}
	})
}
