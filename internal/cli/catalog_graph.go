package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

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
	content, err := inv.readCatalog(ctx)
	if err != nil {
		return err
	}
	pkg, channel := inv.flags.String("package"), inv.flags.String("channel")
	graphs := slices.DeleteFunc(content.Graphs(), func(g catalog.Graph) bool {
		return pkg != "" && g.Package != pkg || channel != "" && g.Channel != channel
	})
	switch {
	case len(graphs) == 0 && pkg+channel != "":
		return errors.New("no channel matches --package and --channel; leave them out to see all")
	case len(graphs) == 0:
		return errors.New("the catalog has no channel to draw; see `kreg catalog validate`")
	}
	return printResult(inv, graphs, func(w io.Writer) {
		if inv.flags.String("output") == "mermaid" {
			fmt.Fprint(w, catalog.Mermaid(graphs))
			return
		}
		for i, g := range graphs {
			if i > 0 {
				fmt.Fprintln(w)
			}
			fmt.Fprint(w, g)
		}
	})
}
