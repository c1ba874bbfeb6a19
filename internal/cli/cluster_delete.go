package cli

import (
	"context"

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
	if err == nil && !found {
		inv.log.Infof("There was no cluster %s", name)
	}
	return err
}
