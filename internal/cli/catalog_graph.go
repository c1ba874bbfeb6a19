package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
	"github.com/kreg-dev/kreg/operator/catalog"
)

func catalogGraphCommand() *cli.Command {
	return &cli.Command{
		Name:        "graph",
		Usage:       "draw a catalog's upgrade graph",
		ArgsUsage:   "SOURCE...",
		Description: catalogSourceHelp + "\n\nThe catalog need not be valid.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "package", Usage: "draw only the package `NAME`"},
			&cli.StringFlag{Name: "channel", Usage: "draw only channels called `NAME`"},
			outputFlag("text", "mermaid", "json"),
		},
		Action: action(atLeast(1), runCatalogGraph),
	}
}

func runCatalogGraph(ctx context.Context, inv *invocation) error {
	filter := catalogbuild.GraphFilter{Package: inv.flags.String("package"), Channel: inv.flags.String("channel")}
	graphs, err := inv.ws.GraphCatalog(ctx, inv.args, filter)
	if err != nil {
		return err
	}
	return printResult(inv, graphs, func(w io.Writer) {
		if inv.flags.String("output") == "mermaid" {
			fmt.Fprint(w, catalog.Mermaid(graphs))
			return
		}
		for i, graph := range graphs {
			if i > 0 {
				fmt.Fprintln(w)
			}
			fmt.Fprint(w, graph)
		}
	})
}
