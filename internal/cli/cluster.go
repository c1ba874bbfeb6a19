package cli

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/workspace"
)

func clusterNameFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "name", Aliases: []string{"n"},
		Usage: "the cluster's `NAME`", DefaultText: "$KIND_CLUSTER_NAME, or kind",
	}
}

func podsFlag() cli.Flag {
	return &cli.BoolFlag{
		Name:  "pods",
		Usage: "also serve what pods download, and seal the nodes while offline; --pods=false undoes that",
	}
}

// podsChoice is nil without the flag.
func podsChoice(c *cli.Context) *bool {
	if !c.IsSet("pods") {
		return nil
	}
	return new(c.Bool("pods"))
}

func nodeAddressFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "node-address", EnvVars: []string{"KREG_NODE_ADDRESS"},
		Usage: "the `HOST:PORT` at which nodes find the registry", DefaultText: "the one they have, or its container's",
	}
}

func printCluster(inv *invocation, c workspace.Cluster) error {
	return printResult(inv, c, func(w io.Writer) {
		fmt.Fprintf(w, "cluster %s pulls through %s (context %s)\n", c.Name, c.Registry, c.Context)
	})
}
