package cli

import (
	"context"
	"net"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api/client"
)

// healthCommand is the health check of the container image, which has no shell.
// It finds the registry as `serve` does, and looks for no engine or project.
func healthCommand() *cli.Command {
	return &cli.Command{
		Name:   "__health",
		Hidden: true,
		Flags:  []cli.Flag{&cli.StringFlag{Name: "addr", EnvVars: []string{"KREG_ADDR"}}},
		Action: action(exactly(0), runHealth),
	}
}

func runHealth(ctx context.Context, inv *invocation) error {
	host, port, err := net.SplitHostPort(inv.flags.String("addr"))
	if err != nil {
		return usageErrorf("KREG_ADDR: %w", err)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	c, err := client.New(net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	_, err = c.Status(ctx)
	return err
}
