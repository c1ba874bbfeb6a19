package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"
)

func clusterListCommand() *cli.Command {
	return &cli.Command{
		Name:        "list",
		Aliases:     []string{"ls"},
		Usage:       "list the kind clusters, and the project that each belongs to",
		Description: "It never starts the registry.",
		Flags:       []cli.Flag{outputFlag()},
		Action:      action(exactly(0), runClusterList),
	}
}

func runClusterList(ctx context.Context, inv *invocation) error {
	clusters, err := inv.ws.ListClusters(ctx)
	if err != nil {
		return err
	}
	if len(clusters) == 0 {
		inv.log.Info("There is no kind cluster.")
	}
	return printResult(inv, clusters, func(w io.Writer) {
		if len(clusters) > 0 {
			fmt.Fprintln(w, "NAME\tNODES\tATTACHED\tPROJECT")
		}
		for _, c := range clusters {
			attached := "no"
			if c.Attached {
				attached = "yes"
			}
			fmt.Fprintf(w, "%s\t%d/%d running\t%s\t%s\n", c.Name, c.Running, len(c.Nodes), attached, cmp.Or(c.Project, "-"))
		}
	})
}
