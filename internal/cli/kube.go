package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/kube"
)

// kubeFlags choose a cluster.
func kubeFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name:      "kubeconfig",
			TakesFile: true,
			Usage:     "read `FILE` in place of $KUBECONFIG or ~/.kube/config",
		},
		&cli.StringFlag{
			Name:        "context",
			Usage:       "use the context `NAME`",
			DefaultText: "the current one, if it is a kind cluster",
		},
	}
}

func kubeOptions(flags *cli.Context) kube.Options {
	return kube.Options{Kubeconfig: flags.String("kubeconfig"), Context: flags.String("context")}
}

// targetNamespaces returns those of --target-namespace, where "" stands for all.
func targetNamespaces(flags *cli.Context) []string {
	var names []string
	for _, list := range flags.StringSlice("target-namespace") {
		for name := range strings.SplitSeq(list, ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}
