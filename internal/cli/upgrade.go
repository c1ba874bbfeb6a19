package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/upgrade"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

func upgradeTestCommand() *cli.Command {
	return &cli.Command{
		Name:      "test",
		Usage:     "install each release of an operator, upgrade it, and check that nothing breaks",
		ArgsUsage: "[PLAN]",
		Description: "PLAN is " + plan.DefaultFile + " by default. With a PLAN, --from and --to choose among its releases.\n" +
			"Without one they are sources, written [METHOD:]LOCATION[@VERSION]: a chart, manifests, a kustomization or a\n" +
			"bundle, with a version or a selector such as latest or previous-minor.\n" +
			"Each path gets a kind cluster of its own, unless --context names a cluster to use.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "from", Usage: "upgrade from `RELEASE`; repeat it for several paths"},
			&cli.StringFlag{Name: "to", Usage: "upgrade to `RELEASE`"},
			&cli.StringFlag{Name: "image", Usage: "without a plan: run `IMAGE` as the operator of --to"},
			&cli.StringSliceFlag{Name: "samples", TakesFile: true, Usage: "without a plan: apply the objects in `PATH`, which must come through intact"},
			&cli.StringSliceFlag{Name: "values", TakesFile: true, Usage: "without a plan: give each chart the values in `FILE`"},
			&cli.BoolFlag{Name: "apply-crds", Usage: "apply a chart's crds/ before upgrading it"},
			&cli.StringFlag{Name: "accept", TakesFile: true, Usage: "accept the CRD findings listed in `FILE`"},
			&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "install in `NAMESPACE`", DefaultText: "the plan's, or upgrade-test"},
			&cli.DurationFlag{Name: "timeout", Usage: "give each step `DURATION`", DefaultText: "the plan's, or 5m"},
			&cli.DurationFlag{Name: "settle", Usage: "watch each upgraded release for `DURATION` from when it is ready", DefaultText: "the plan's, or 15s"},
			&cli.StringFlag{Name: "context", Usage: "run in the existing cluster of the context `NAME`"},
			&cli.StringFlag{Name: "kubeconfig", TakesFile: true, Usage: "find --context in `FILE`"},
			&cli.StringFlag{Name: "node-image", Usage: "the nodes' `IMAGE`", DefaultText: "the plan's, $KREG_NODE_IMAGE, or kind's"},
			&cli.StringFlag{Name: "cluster-prefix", Value: "kreg-upgrade", Usage: "start the names of clusters with `PREFIX`"},
			&cli.BoolFlag{Name: "keep", Usage: "leave the cluster of a failed path for inspection"},
			&cli.BoolFlag{Name: "dry-run", Usage: "choose and read the releases, list the steps, and run none"},
			&cli.StringFlag{Name: "artifacts", Value: "kreg-upgrade-artifacts", TakesFile: true, Usage: "save the evidence of failures under `DIR`"},
			&cli.StringFlag{Name: "junit", TakesFile: true, Usage: "also write JUnit XML to `FILE`"},
			&cli.StringFlag{Name: "json", TakesFile: true, Usage: "also write JSON to `FILE`"},
			outputFlag(),
		},
		Action: action(arity{0, 1}, runUpgradeTest),
	}
}

func runUpgradeTest(ctx context.Context, inv *invocation) error {
	p, err := inv.upgradePlan()
	if err != nil {
		return err
	}
	if err := inv.overridePlan(p); err != nil {
		return err
	}
	opts := upgrade.Options{
		Plan: p, Store: upgradeStore{inv}, Kube: inv.kubeOptions(), Log: inv.log,
		Keep: inv.flags.Bool("keep"), DryRun: inv.flags.Bool("dry-run"), Artifacts: inv.flags.String("artifacts"),
	}
	switch {
	case opts.Kube.Context != "":
		_, err = inv.kube()
	case opts.Kube.Kubeconfig != "":
		err = usageErrorf("--kubeconfig needs --context: an existing cluster is used only when it is named")
	default:
		opts.Clusters, err = inv.upgradeClusters(p)
	}
	if err != nil {
		return err
	}
	result, err := upgrade.Run(ctx, opts)
	if err != nil {
		return err
	}
	err = errors.Join(printResult(inv, result, func(w io.Writer) { fmt.Fprint(w, result.Text()) }), inv.saveUpgradeReports(result), ctx.Err())
	if failed := result.Count(outcome.Failed); failed > 0 && err == nil {
		return fmt.Errorf("%d of %d upgrade paths failed", failed, len(result.Paths))
	}
	return err
}

func (inv *invocation) upgradePlan() (*plan.Plan, error) {
	from, to := inv.flags.StringSlice("from"), inv.flags.String("to")
	if len(inv.args) == 0 && (len(from) > 0 || to != "") {
		if len(from) == 0 || to == "" {
			return nil, usageErrorf("without a plan, give both --from and --to; to choose among a plan's releases, name the plan")
		}
		p, err := plan.Simple{From: from, To: to, Image: inv.flags.String("image"), Samples: inv.flags.StringSlice("samples"), Values: inv.flags.StringSlice("values")}.Plan()
		if err != nil {
			if _, absent := os.Stat(plan.DefaultFile); absent == nil {
				return nil, usageErrorf("%w\nto choose among the releases of %s, name it: kreg upgrade test %[2]s --from RELEASE", err, plan.DefaultFile)
			}
			return nil, usageErrorf("%w", err)
		}
		return p, nil
	}
	for _, flag := range []string{"image", "samples", "values"} {
		if inv.flags.IsSet(flag) {
			return nil, usageErrorf("--%s goes with --from and --to; with a plan, put it in the plan", flag)
		}
	}
	p, err := plan.Read(slices.Concat(inv.args, []string{plan.DefaultFile})[0], os.LookupEnv)
	if errors.Is(err, fs.ErrNotExist) && len(inv.args) == 0 {
		return nil, usageErrorf("there is no %s here: name a plan, or give --from and --to", plan.DefaultFile)
	}
	if err != nil {
		return nil, err
	}
	if err := p.Choose(from, to); err != nil {
		return nil, usageErrorf("%w", err)
	}
	return p, nil
}

func (inv *invocation) overridePlan(p *plan.Plan) (err error) {
	if inv.flags.IsSet("apply-crds") {
		p.ApplyCRDs = inv.flags.Bool("apply-crds")
	}
	if p.Timeout = cmp.Or(inv.flags.Duration("timeout"), p.Timeout); p.Timeout < 0 {
		return usageErrorf("--timeout must be positive")
	}
	if inv.flags.IsSet("settle") {
		if *p.Settle = inv.flags.Duration("settle"); *p.Settle < 0 {
			return usageErrorf("--settle must not be negative")
		}
	}
	if namespace := inv.flags.String("namespace"); namespace != "" {
		if err := p.SetNamespace(namespace); err != nil {
			return usageErrorf("--namespace: %w", err)
		}
	}
	if accept := inv.flags.String("accept"); accept != "" {
		p.Accept, err = filepath.Abs(accept)
	}
	return err
}

func (inv *invocation) saveUpgradeReports(result *outcome.Report) error {
	var errs []error
	for flag, encode := range map[string]func() ([]byte, error){
		"junit": result.JUnit,
		"json":  func() ([]byte, error) { return json.MarshalIndent(result, "", "  ") },
	} {
		path := inv.flags.String(flag)
		if path == "" {
			continue
		}
		data, err := encode()
		if err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("--%s: %w", flag, err))
		}
	}
	return errors.Join(errs...)
}
