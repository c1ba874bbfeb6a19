package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/workspace"
)

func catalogApplyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "give a catalog image to OLM, and optionally install one of its operators",
		ArgsUsage: "NAME",
		Description: "It makes a CatalogSource, or for OLM v1 a ClusterCatalog, that names the image by digest, " +
			"and waits until OLM serves it. " +
			"Run it again after a rebuild to bring the cluster up to date. If a wait fails, it prints the cause.",
		Flags: append([]cli.Flag{
			&cli.StringFlag{
				Name:        "olm",
				Usage:       "use the `API` of OLM v0 or v1",
				DefaultText: "the one that the cluster has; v0 with --dry-run",
			},
			&cli.StringFlag{
				Name:        "name",
				Usage:       "call the catalog `N`",
				DefaultText: "the last part of the image's path",
			},
			&cli.StringFlag{
				Name:        "namespace",
				Aliases:     []string{"n"},
				Usage:       "put everything in `NS`",
				DefaultText: "OLM's for the catalog, and the package's name for the operator",
			},
			&cli.StringFlag{Name: "subscribe", Usage: "install or upgrade `PACKAGE`, and wait until it runs"},
			&cli.StringFlag{
				Name:        "channel",
				Usage:       "subscribe to the channel `C`",
				DefaultText: "the package's default",
			},
			&cli.StringFlag{
				Name:        "version",
				Usage:       "hold the operator at `VERSION`",
				DefaultText: "follow the channel's head",
			},
			&cli.StringSliceFlag{
				Name:        "target-namespace",
				Usage:       "have the operator watch `NS`; repeat for several",
				DefaultText: "all, or else its own",
			},
			&cli.DurationFlag{Name: "timeout", Value: 5 * time.Minute, Usage: "give up after `DURATION`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "print the objects, and touch no cluster"},
			outputFlag("text", "json", "yaml"),
		}, kubeFlags()...),
		Action: action(exactly(1), runCatalogApply),
	}
}

func runCatalogApply(ctx context.Context, inv *invocation) error {
	options, err := applyCatalogOptions(inv.args[0], inv.flags)
	if err != nil {
		return err
	}
	if inv.flags.Bool("dry-run") {
		plan, err := inv.ws.PlanCatalog(ctx, options)
		if err != nil {
			return err
		}
		return printObjects(inv, plan.Objects())
	}
	result, err := inv.ws.ApplyCatalog(ctx, options)
	if err != nil {
		return err
	}
	return printResult(inv, result, func(w io.Writer) {
		fmt.Fprintf(w, "%s serves %s\n", result.Catalog(), result.Image)
		if result.CSV != "" {
			fmt.Fprintf(w, "%s runs in the namespace %s, from the channel %s\n", result.CSV, result.Namespace, result.Channel)
		}
	})
}

func applyCatalogOptions(image string, flags *cli.Context) (workspace.ApplyCatalogOptions, error) {
	api, err := olmAPI(flags)
	if err != nil {
		return workspace.ApplyCatalogOptions{}, err
	}
	options := workspace.ApplyCatalogOptions{
		Image: image,
		Options: olm.Options{
			API:              api,
			Name:             flags.String("name"),
			Namespace:        flags.String("namespace"),
			Package:          flags.String("subscribe"),
			Channel:          flags.String("channel"),
			Version:          flags.String("version"),
			TargetNamespaces: targetNamespaces(flags),
		},
		Cluster: kubeOptions(flags),
		Timeout: flags.Duration("timeout"),
	}
	for _, flag := range []string{"channel", "version", "target-namespace"} {
		if flags.IsSet(flag) && options.Package == "" {
			return options, usageErrorf("--%s needs --subscribe PACKAGE", flag)
		}
	}
	if options.Timeout <= 0 {
		return options, usageErrorf("--timeout must be above zero, such as 5m")
	}
	if flags.String("output") == "yaml" && !flags.Bool("dry-run") {
		return options, usageErrorf("-o yaml needs --dry-run")
	}
	return options, nil
}

// olmAPI reads --olm, which may be absent.
func olmAPI(flags *cli.Context) (olm.API, error) {
	if !flags.IsSet("olm") {
		return "", nil
	}
	api, err := olm.ParseAPI(flags.String("olm"))
	if err != nil {
		return "", usageErrorf("--olm: %w", err)
	}
	return api, nil
}
