package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
	"github.com/kreg-dev/kreg/internal/operator/olm"
)

func catalogApplyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "give a catalog image to OLM, and optionally install one of its operators",
		ArgsUsage: "NAME",
		Description: "It makes a CatalogSource that names the image by digest, and waits until OLM serves it. " +
			"Run it again after a rebuild to bring the cluster up to date. If a wait fails, it prints the cause.",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "name", Usage: "call the CatalogSource `N`", DefaultText: "the last part of the image's path"},
			&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "put everything in `NS`", DefaultText: "OLM's for the catalog, and the package's name for the operator"},
			&cli.StringFlag{Name: "subscribe", Usage: "install or upgrade `PACKAGE`, and wait until it runs"},
			&cli.StringFlag{Name: "channel", Usage: "subscribe to the channel `C`", DefaultText: "the package's default"},
			&cli.StringFlag{Name: "version", Usage: "hold the operator at `VERSION`", DefaultText: "follow the channel's head"},
			&cli.StringSliceFlag{Name: "target-namespace", Usage: "have the operator watch `NS`; repeat for several", DefaultText: "all, or else its own"},
			&cli.DurationFlag{Name: "timeout", Value: 5 * time.Minute, Usage: "give up after `DURATION`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "print the objects, and touch no cluster"},
			outputFlag("text", "json", "yaml"),
		}, kubeFlags()...),
		Action: action(exactly(1), runCatalogApply),
	}
}

func runCatalogApply(ctx context.Context, inv *invocation) error {
	plan, err := planCatalogApply(ctx, inv)
	if err != nil {
		return err
	}
	if inv.flags.Bool("dry-run") {
		return printObjects(inv, plan.Objects())
	}
	cluster, err := inv.kube()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, inv.flags.Duration("timeout"))
	defer cancel()
	result, err := olm.Installer{Kube: cluster, Log: inv.log}.Apply(ctx, plan)
	if err != nil {
		return err
	}
	return printResult(inv, result, func(w io.Writer) {
		fmt.Fprintf(w, "CatalogSource %s/%s serves %s\n", result.CatalogNamespace, result.CatalogSource, result.Image)
		if result.CSV != "" {
			fmt.Fprintf(w, "%s runs in the namespace %s, from the channel %s\n", result.CSV, result.Namespace, result.Channel)
		}
	})
}

func planCatalogApply(ctx context.Context, inv *invocation) (olm.Plan, error) {
	flags := inv.flags
	for _, flag := range []string{"channel", "version", "target-namespace"} {
		if flags.IsSet(flag) && flags.String("subscribe") == "" {
			return olm.Plan{}, usageErrorf("--%s needs --subscribe PACKAGE", flag)
		}
	}
	if flags.Duration("timeout") <= 0 {
		return olm.Plan{}, usageErrorf("--timeout must be above zero, such as 5m")
	}
	if flags.String("output") == "yaml" && !flags.Bool("dry-run") {
		return olm.Plan{}, usageErrorf("-o yaml needs --dry-run")
	}
	request, err := catalogbuild.Request(ctx, inv.sources(), inv.args[0])
	if err != nil {
		return olm.Plan{}, err
	}
	request.Name, request.Namespace = flags.String("name"), flags.String("namespace")
	request.Package, request.Channel, request.Version = flags.String("subscribe"), flags.String("channel"), flags.String("version")
	request.TargetNamespaces = inv.targetNamespaces()
	return olm.NewPlan(request)
}
