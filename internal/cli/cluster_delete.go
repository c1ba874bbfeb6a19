package cli

import (
	"context"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/cluster"
)

func clusterDeleteCommand() *cli.Command {
	return &cli.Command{
		Name:  "delete",
		Usage: "delete a cluster; the registry and its images stay",
		Flags: []cli.Flag{
			clusterNameFlag(),
			&cli.StringFlag{
				Name: "kubeconfig", TakesFile: true,
				Usage: "remove the cluster from `FILE` in place of $KUBECONFIG or ~/.kube/config",
			},
		},
		Action: action(exactly(0), runClusterDelete),
	}
}

func runClusterDelete(ctx context.Context, inv *invocation) error {
	name := cluster.Name(inv.flags.String("name"), "")
	found, err := inv.ws.DeleteCluster(ctx, name, inv.flags.String("kubeconfig"))
	if err != nil || found {
		return err
	}
	// As with kind, this is no failure: a clean-up may run twice.
	clusters, err := inv.ws.ListClusters(ctx)
	if err != nil || len(clusters) == 0 {
		inv.log.Infof("There was no cluster %s", name)
		return nil
	}
	var names []string
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	inv.log.Warnf("there was no cluster %s; choose one of %s with --name", name, strings.Join(names, ", "))
	return nil
}
