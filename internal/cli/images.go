package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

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
	images, err := inv.ws.Images(ctx)
	if err != nil {
		return err
	}
	return printResult(inv, images, func(w io.Writer) {
		fmt.Fprintln(w, "NAME\tDIGEST\tSIZE\tORIGIN\tLAST USED")
		for _, image := range images {
			digest := image.Digest
			if !inv.flags.Bool("no-trunc") {
				digest = briefDigest(digest)
			}
			origin := string(image.Origin)
			if image.OtherProject {
				origin += " for another project"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", image.Name, digest, brief.Size(image.Size), origin, briefAge(image.LastUsed))
		}
	})
}
