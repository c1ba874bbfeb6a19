package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
)

func catalogRenderCommand() *cli.Command {
	return &cli.Command{
		Name:        "render",
		Usage:       "print the file-based catalog that `kreg catalog build` would store",
		ArgsUsage:   "SOURCE...",
		Description: catalogSourceHelp + "\n\nIt stores nothing.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "tag", Aliases: []string{"t"}, Usage: "name bundles as for a catalog called `NAME`", DefaultText: "one of kreg's own"},
			outputFlag("yaml", "json"),
		},
		Action: action(atLeast(1), runCatalogRender),
	}
}

func runCatalogRender(ctx context.Context, inv *invocation) error {
	builder, err := inv.catalogs()
	if err != nil {
		return err
	}
	name := builder.Client.Home().Host() + "/catalog"
	if inv.flags.IsSet("tag") {
		name = inv.flags.String("tag")
	}
	ref, err := builder.Client.Home().Parse(name)
	if err != nil {
		return usageErrorf("--tag: %w", err)
	}
	draft, err := builder.Render(ctx, ref, catalogbuild.Input{Sources: inv.args})
	if err != nil {
		return err
	}
	draft.LogNotes()
	if n := draft.Unstored(); n > 0 {
		inv.log.Infof("render stores no bundle images (%d here); `kreg catalog build` with the same sources and --tag %s does", n, name)
	}
	if inv.flags.String("output") == "json" {
		return draft.Content.WriteJSON(inv.streams.Out)
	}
	return draft.Content.WriteYAML(inv.streams.Out)
}
