package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

// upgradePlan returns the plan that the arguments and flags of `kreg upgrade test` state.
func upgradePlan(ctx context.Context, args []string, flags *cli.Context) (p *plan.Plan, err error) {
	hasSources := len(flags.StringSlice("from")) > 0 || flags.String("to") != ""
	if len(args) == 0 && hasSources {
		p, err = planFromFlags(ctx, flags)
	} else {
		p, err = planFromFile(args, flags)
	}
	if err != nil {
		return nil, err
	}
	if err := overridePlan(p, flags); err != nil {
		return nil, err
	}
	return p, nil
}

func planFromFlags(ctx context.Context, flags *cli.Context) (*plan.Plan, error) {
	simple := plan.Simple{
		From:      flags.StringSlice("from"),
		To:        flags.String("to"),
		Image:     flags.String("image"),
		FromImage: flags.String("from-image"),
		Samples:   flags.StringSlice("samples"),
		Values:    flags.StringSlice("values"),
	}
	if len(simple.From) == 0 || simple.To == "" {
		return nil, usageErrorf("without a plan, give both --from and --to; to choose among a plan's releases, name the plan")
	}
	p, err := simple.Plan(ctx)
	if err == nil {
		return p, nil
	}
	if _, statErr := os.Stat(plan.DefaultFile); statErr == nil {
		const hint = "to choose among the releases of " + plan.DefaultFile + ", " +
			"name it: kreg upgrade test " + plan.DefaultFile + " --from RELEASE"
		return nil, usageErrorf("%w\n%s", err, hint)
	}
	return nil, usageErrorf("%w", err)
}

func planFromFile(args []string, flags *cli.Context) (*plan.Plan, error) {
	for _, flag := range []string{"image", "from-image", "samples", "values"} {
		if flags.IsSet(flag) {
			return nil, usageErrorf("--%s goes with --from and --to; with a plan, put it in the plan", flag)
		}
	}
	path := plan.DefaultFile
	if len(args) > 0 {
		path = args[0]
	}
	p, err := plan.Read(path, os.LookupEnv)
	if errors.Is(err, fs.ErrNotExist) && len(args) == 0 {
		return nil, usageErrorf("there is no %s here: name a plan, or give --from and --to", path)
	}
	if err != nil {
		return nil, err
	}
	if err := p.Choose(flags.StringSlice("from"), flags.String("to")); err != nil {
		return nil, usageErrorf("%w", err)
	}
	return p, nil
}

// overridePlan applies the flags that outrank a plan's own settings.
func overridePlan(p *plan.Plan, flags *cli.Context) error {
	if flags.IsSet("apply-crds") {
		p.ApplyCRDs = flags.Bool("apply-crds")
	}
	p.Timeout = cmp.Or(flags.Duration("timeout"), p.Timeout)
	if p.Timeout < 0 {
		return usageErrorf("--timeout must be positive")
	}
	if flags.IsSet("settle") {
		p.Settle = new(flags.Duration("settle"))
	}
	if *p.Settle < 0 {
		return usageErrorf("--settle must not be negative")
	}
	if namespace := flags.String("namespace"); namespace != "" {
		if err := p.SetNamespace(namespace); err != nil {
			return usageErrorf("--namespace: %w", err)
		}
	}
	p.Cluster.OLM = cmp.Or(flags.String("olm"), p.Cluster.OLM)
	if _, err := olmrelease.Parse(p.Cluster.OLM); err != nil {
		return usageErrorf("--olm: %w", err)
	}
	if accept := flags.String("accept"); accept != "" {
		// The plan's own paths start from its directory, and the flag's from the working one.
		path, err := filepath.Abs(accept)
		if err != nil {
			return err
		}
		p.Accept = path
	}
	return nil
}
