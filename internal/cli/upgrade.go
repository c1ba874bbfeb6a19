package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
	"github.com/kreg-dev/kreg/internal/operator/upgrade"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/pathcluster"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

func upgradeTestCommand() *cli.Command {
	return &cli.Command{
		Name:      "test",
		Usage:     "install each release of an operator, upgrade it, and check that nothing breaks",
		ArgsUsage: "[PLAN]",
		Description: "PLAN is " + plan.DefaultFile + " by default. " +
			"With a PLAN, --from and --to choose among its releases.\n" +
			"Without one they are sources, written [METHOD:]LOCATION[@VERSION]: " +
			"a chart, manifests, a kustomization or a\n" +
			"bundle, with a version or a selector such as latest or previous-minor.\n" +
			"A LOCATION may be REV:PATH, a path at a git revision; latest:PATH is at the newest release tag.\n" +
			"Each path gets a kind cluster of its own, unless --context names a cluster to use.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "from", Usage: "upgrade from `RELEASE`; repeat it for several paths"},
			&cli.StringFlag{Name: "to", Usage: "upgrade to `RELEASE`"},
			&cli.StringFlag{Name: "image", Usage: "without a plan: run `IMAGE` as the operator of --to"},
			&cli.StringFlag{
				Name:  "from-image",
				Usage: "without a plan: run `IMAGE` as the operator of --from, with ${version} filled in",
			},
			&cli.StringSliceFlag{
				Name:      "samples",
				TakesFile: true,
				Usage:     "without a plan: apply the objects in `PATH`, which must come through intact",
			},
			&cli.StringSliceFlag{
				Name:      "values",
				TakesFile: true,
				Usage:     "without a plan: give each chart the values in `FILE`",
			},
			&cli.BoolFlag{Name: "apply-crds", Usage: "apply a chart's crds/ before upgrading it"},
			&cli.StringFlag{Name: "accept", TakesFile: true, Usage: "accept the CRD findings listed in `FILE`"},
			&cli.StringFlag{
				Name:        "namespace",
				Aliases:     []string{"n"},
				Usage:       "install in `NAMESPACE`",
				DefaultText: "the plan's, or upgrade-test",
			},
			&cli.DurationFlag{Name: "timeout", Usage: "give each step `DURATION`", DefaultText: "the plan's, or 5m"},
			&cli.DurationFlag{
				Name:        "settle",
				Usage:       "watch each upgraded release for `DURATION` from when it is ready",
				DefaultText: "the plan's, or 15s",
			},
			&cli.StringFlag{Name: "context", Usage: "run in the existing cluster of the context `NAME`"},
			&cli.StringFlag{Name: "kubeconfig", TakesFile: true, Usage: "find --context in `FILE`"},
			&cli.StringFlag{
				Name:        "node-image",
				Usage:       "the nodes' `IMAGE`",
				DefaultText: "the plan's, $KREG_NODE_IMAGE, or kind's",
			},
			&cli.StringFlag{
				Name:        "olm",
				Usage:       "install the OLM `RELEASE`, " + olmrelease.Syntax + ", in each cluster; with --context, use that API",
				DefaultText: "the plan's",
			},
			&cli.StringFlag{
				Name:  "cluster-prefix",
				Value: "kreg-upgrade",
				Usage: "start the names of clusters with `PREFIX`",
			},
			&cli.BoolFlag{Name: "keep", Usage: "leave the cluster of a failed path for inspection"},
			&cli.BoolFlag{Name: "dry-run", Usage: "read the releases, check their images, and list the steps"},
			&cli.StringFlag{
				Name:      "artifacts",
				Value:     "kreg-upgrade-artifacts",
				TakesFile: true,
				Usage:     "save the evidence of failures under `DIR`",
			},
			&cli.StringFlag{Name: "junit", TakesFile: true, Usage: "also write JUnit XML to `FILE`"},
			&cli.StringFlag{Name: "json", TakesFile: true, Usage: "also write JSON to `FILE`"},
			outputFlag(),
		},
		Action: action(arity{0, 1}, runUpgradeTest),
	}
}

func runUpgradeTest(ctx context.Context, inv *invocation) error {
	flags := inv.flags
	p, err := upgradePlan(ctx, inv.args, flags)
	if err != nil {
		return err
	}
	options := upgrade.Options{
		Plan:      p,
		Kube:      kubeOptions(flags),
		Keep:      flags.Bool("keep"),
		DryRun:    flags.Bool("dry-run"),
		Artifacts: flags.String("artifacts"),
	}
	if options.Kube.Kubeconfig != "" && options.Kube.Context == "" {
		return usageErrorf("--kubeconfig needs --context: an existing cluster is used only when it is named")
	}
	clusters := pathcluster.Options{
		Prefix:       flags.String("cluster-prefix"),
		Image:        flags.String("node-image"),
		DefaultImage: os.Getenv("KREG_NODE_IMAGE"),
	}
	report, err := inv.ws.TestUpgrade(ctx, options, clusters)
	if err != nil {
		return err
	}

	printErr := printResult(inv, report, func(w io.Writer) { fmt.Fprint(w, report.Text()) })
	junitErr := saveUpgradeReport(flags, "junit", report.SaveJUnit)
	jsonErr := saveUpgradeReport(flags, "json", report.SaveJSON)
	if err := errors.Join(printErr, junitErr, jsonErr, ctx.Err()); err != nil {
		return err
	}
	if failed := report.Count(outcome.Failed); failed > 0 {
		return fmt.Errorf("%d of %d upgrade paths failed", failed, len(report.Paths))
	}
	return nil
}

// saveUpgradeReport writes the file that a flag names, if it names one.
func saveUpgradeReport(flags *cli.Context, flag string, save func(path string) error) error {
	path := flags.String(flag)
	if path == "" {
		return nil
	}
	if err := save(path); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}
