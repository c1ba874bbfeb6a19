package cli

import (
	"context"
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/crdcheck"
)

func crdCheckCommand() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "report what upgrading from one release's CRDs to the next can break",
		ArgsUsage: "OLD NEW [NEWER...]",
		Description: `Exits with 1 only for a breaking finding that is not accepted. Each argument is one of:

  PATH                    a file, directory, kustomization, bundle or Helm chart; - for standard input
  REV:PATH                any of those at a git revision, such as v1.2.0:config/crd;
                          latest and previous-minor choose among the tags
  helm:CHART[@VERSION]    a chart that your helm can fetch; an oci:// one needs no prefix
  bundle:IMAGE            a bundle image; a name with a registry host needs no prefix
  cluster:[CONTEXT]       the live cluster; as OLD, its objects are checked too`,
		Flags: append([]cli.Flag{
			&cli.StringSliceFlag{
				Name:      "objects",
				TakesFile: true,
				Usage:     "also try the objects in `SOURCE` against each new release",
			},
			&cli.StringFlag{Name: "accept", TakesFile: true, Usage: "let the findings that `FILE` lists pass"},
			&cli.StringSliceFlag{Name: "values", TakesFile: true, Usage: "render charts with the values in `FILE`"},
			&cli.StringSliceFlag{Name: "set", Usage: "render charts with `KEY=VALUE`"},
			&cli.BoolFlag{Name: "all", Usage: "print a line for each finding, however many share a cause"},
			outputFlag("text", "json", "github"),
		}, kubeFlags()...),
		Action: action(atLeast(2), runCRDCheck),
	}
}

func runCRDCheck(ctx context.Context, inv *invocation) error {
	options := crdcheck.Options{
		Releases:   inv.args,
		Objects:    inv.flags.StringSlice("objects"),
		HelmValues: inv.flags.StringSlice("values"),
		HelmSet:    inv.flags.StringSlice("set"),
		Cluster:    kubeOptions(inv.flags),
	}
	if path := inv.flags.String("accept"); path != "" {
		accept, err := crdcheck.ReadAccept(path)
		if err != nil {
			return err
		}
		options.Accept = accept
	}
	result, err := inv.ws.CheckCRDs(ctx, options)
	if err != nil {
		return err
	}
	if err := printFindings(inv, result); err != nil {
		return err
	}
	if result.Breaking > 0 {
		return errors.New(result.Summary() + "; undo each breaking change, or give its reason in an --accept file")
	}
	inv.log.Info(result.Summary())
	return nil
}

func printFindings(inv *invocation, result *crdcheck.Result) error {
	switch output := inv.flags.String("output"); {
	case output == "github":
		result.WriteGitHub(inv.streams.Out, os.Getenv("GITHUB_WORKSPACE"))
		return nil
	case inv.flags.Bool("all"):
		return printResult(inv, result, result.WriteAll)
	case output == "text" && result.Grouped():
		inv.log.Info("findings are grouped by cause; --all prints each one")
	}
	return printResult(inv, result, result.WriteText)
}
