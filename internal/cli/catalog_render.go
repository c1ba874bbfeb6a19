package cli

import (
	"context"

	"github.com/urfave/cli/v2"
)

func catalogRenderCommand() *cli.Command {
	return &cli.Command{
		Name:        "render",
		Usage:       "print the file-based catalog that `kreg catalog build` would store",
		ArgsUsage:   "SOURCE...",
		Description: catalogSourceHelp + "\n\nIt stores nothing.",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:        "tag",
				Aliases:     []string{"t"},
				Usage:       "name bundles as for a catalog called `NAME`",
				DefaultText: "one of kreg's own",
			},
			outputFlag("yaml", "json"),
		},
		Action: action(atLeast(1), runCatalogRender),
	}
}

func runCatalogRender(ctx context.Context, inv *invocation) error {
	tag := inv.flags.String("tag")
	if inv.flags.IsSet("tag") && tag == "" {
		return usageErrorf("--tag is empty; give the catalog's name, or leave the flag out")
	}
	content, err := inv.ws.RenderCatalog(ctx, tag, inv.args)
	if err != nil {
		return err
	}
	if inv.flags.String("output") == "json" {
		return content.WriteJSON(inv.streams.Out)
	}
	return content.WriteYAML(inv.streams.Out)
}
