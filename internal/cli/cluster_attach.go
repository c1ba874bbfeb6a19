package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/cluster"
)

func clusterAttachCommand() *cli.Command {
	return &cli.Command{
		Name:        "attach",
		Usage:       "wire a cluster that kind has made, and make it this project's",
		Description: "It restarts containerd on nodes whose config must change. Running pods go on.",
		Flags:       []cli.Flag{clusterNameFlag(), podsFlag(), nodeAddressFlag(), outputFlag()},
		Action:      action(exactly(0), runClusterAttach),
	}
}

func runClusterAttach(ctx context.Context, inv *invocation) error {
	attached, err := inv.ws.AttachCluster(ctx, cluster.Name(inv.flags.String("name"), ""))
	if err != nil {
		return err
	}
	return printCluster(inv, attached)
}
