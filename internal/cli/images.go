package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/brief"
)

func imagesCommand() *cli.Command {
	return &cli.Command{
		Name:  "images",
		Usage: "list what is stored",
		Description: "A name with several rows resolves to the first: a stand-in, then its pin, then the cached image.\n" +
			"The size counts the stored bytes of an image, including layers that it shares.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "no-trunc", Usage: "print whole digests"},
			outputFlag(),
		},
		Action: action(exactly(0), runImages),
	}
}

func runImages(ctx context.Context, inv *invocation) error {
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	images, err := c.Images(ctx)
	if err != nil {
		return err
	}
	for i := range images {
		images[i].Name = podName(c.Home(), images[i].Name)
	}
	slices.SortStableFunc(images, func(a, b api.Image) int { return strings.Compare(a.Name, b.Name) })
	return printResult(inv, images, func(w io.Writer) {
		fmt.Fprintln(w, "NAME\tDIGEST\tSIZE\tORIGIN\tLAST USED")
		for _, image := range images {
			if !inv.flags.Bool("no-trunc") {
				image.Digest = briefDigest(image.Digest)
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", image.Name, image.Digest, brief.Size(image.Size), image.Origin, briefAge(image.LastUsed))
		}
	})
}
