package cli

import (
	"context"

	"github.com/urfave/cli/v2"
)

func clusterConfigCommand() *cli.Command {
	return &cli.Command{
		Name:  "config",
		Usage: "print a kind config whose nodes pull through the registry",
		Description: "For running kind yourself: kreg cluster config | kind create cluster --config -\n" +
			"The config mounts a folder of hosts.toml files that kreg keeps on this machine.",
		Flags: append(kindConfigFlags(), nodeAddressFlag(),
			&cli.BoolFlag{Name: "no-mount", Usage: "leave that folder out, for a config to commit; then attach the cluster"}),
		Action: action(exactly(0), runClusterConfig),
	}
}

func runClusterConfig(ctx context.Context, inv *invocation) error {
	config, err := kindConfig(inv)
	if err != nil {
		return err
	}
	text, err := inv.ws.KindConfig(ctx, config, !inv.flags.Bool("no-mount"))
	if err != nil {
		return err
	}
	_, err = inv.streams.Out.Write(text)
	return err
}
