package cli

import (
	"context"

	"github.com/urfave/cli/v2"
)

func clusterConfigMapCommand() *cli.Command {
	return &cli.Command{
		Name:        "configmap",
		Usage:       "print the ConfigMap that tells tools where the registry is",
		Description: "For running kind yourself: kreg cluster configmap | kubectl apply -f -",
		Flags:       []cli.Flag{nodeAddressFlag()},
		Action: action(exactly(0), func(ctx context.Context, inv *invocation) error {
			text, err := inv.ws.HostingConfigMap(ctx)
			if err != nil {
				return err
			}
			_, err = inv.streams.Out.Write(text)
			return err
		}),
	}
}
