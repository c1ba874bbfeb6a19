package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
)

func clusterCreateCommand() *cli.Command {
	return &cli.Command{
		Name:        "create",
		Usage:       "start the registry and make a kind cluster that pulls through it",
		Description: "The flags mean what they do in `kind create cluster`. A cluster that exists is wired and kept.",
		Flags: slices.Concat([]cli.Flag{clusterNameFlag()}, kindConfigFlags(), []cli.Flag{
			&cli.StringFlag{
				Name: "image", EnvVars: []string{"KREG_NODE_IMAGE"},
				Usage: "the nodes' `IMAGE`", DefaultText: "the config's, or kind's",
			},
			&cli.StringFlag{
				Name: "kubeconfig", TakesFile: true,
				Usage: "write to `FILE` in place of $KUBECONFIG or ~/.kube/config",
			},
			&cli.DurationFlag{Name: "wait", Usage: "wait up to `DURATION`, such as 2m, for the control plane to be ready"},
			&cli.BoolFlag{Name: "retain", Usage: "keep the nodes when creation fails"},
			&cli.StringFlag{Name: "olm", Usage: "install the OLM `RELEASE`, " + olmrelease.Syntax + "; v1 implies --pods"},
			&cli.StringFlag{
				Name: "import", TakesFile: true,
				Usage: "import the export in `FILE`: the node image first, and the rest while the cluster boots",
			},
			podsFlag(),
			nodeAddressFlag(),
			outputFlag(),
		}),
		Action: action(exactly(0), runClusterCreate),
	}
}

func runClusterCreate(ctx context.Context, inv *invocation) error {
	config, err := kindConfig(inv)
	if err != nil {
		return err
	}
	release, err := olmrelease.Parse(inv.flags.String("olm"))
	if err != nil {
		return usageErrorf("--olm: %w", err)
	}
	created, err := inv.ws.CreateClusterWithOLM(ctx, cluster.CreateOptions{
		Name:       inv.flags.String("name"),
		Config:     config,
		Image:      inv.flags.String("image"),
		Kubeconfig: inv.flags.String("kubeconfig"),
		Wait:       inv.flags.Duration("wait"),
		Archive:    inv.flags.String("import"),
		Retain:     inv.flags.Bool("retain"),
	}, release)
	if err != nil {
		return err
	}
	if err := printCluster(inv, created); err != nil {
		return err
	}
	inv.suggest("Next: `kreg load IMAGE` puts an image from your engine where its pods find it.")
	return nil
}
