package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/fixture/retag"
	"github.com/kreg-dev/kreg/internal/hermetic/pinning"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

func lockCommand() *cli.Command {
	return &cli.Command{
		Name:      "lock",
		Usage:     "pin the images that were pulled, in kreg.lock",
		ArgsUsage: "[--update [NAME...]]",
		Description: "Adds each upstream image that was pulled since the last `kreg report --reset`, or that a node\n" +
			"or a pod of an attached cluster runs. It moves and drops no pin unless told to.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "check", Usage: "write nothing, and exit 1 if kreg.lock would change"},
			&cli.BoolFlag{Name: "update", Usage: "ask the upstreams again for the named pins, or for all"},
			&cli.BoolFlag{Name: "tidy", Usage: "also drop the pins that were not used"},
			clusterFilterFlag(),
			outputFlag(),
		},
		Action: action(atLeast(0), runLock),
	}
}

func runLock(ctx context.Context, inv *invocation) error {
	switch update := inv.flags.Bool("update"); {
	case len(inv.args) > 0 && !update:
		return usageErrorf("names go with --update; to pin a new image, run `kreg pull %s` and then `kreg lock`", inv.args[0])
	case update && inv.flags.Bool("check"):
		return usageErrorf("--update moves pins and --check writes nothing, so choose one")
	}
	p, err := inv.project()
	if err != nil {
		return err
	}
	if _, err := inv.lockFile(); err != nil {
		return err
	}
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	puller, err := inv.puller(ctx, c)
	if err != nil {
		return err
	}
	usage, err := inv.usage(ctx, puller)
	if err != nil {
		return err
	}
	result := lockResult{File: p.LockPath(), Changes: []pinning.Change{}}
	latest := &lockfile.File{}
	change := func(f *lockfile.File) error {
		result.Changes = append(result.Changes, pinning.Move(f, latest)...)
		result.Changes = append(result.Changes, usage.Add(f)...)
		if inv.flags.Bool("tidy") {
			dropped, err := usage.Tidy(f)
			if err != nil {
				return err
			}
			result.Changes = append(result.Changes, dropped...)
		}
		result.Pins, result.StandIns = len(f.Refs()), usage.LeftOut(f)
		return nil
	}
	if inv.flags.Bool("check") {
		if err := change(puller.Lock); err != nil {
			return err
		}
		return checkLock(inv, result)
	}

	if err := inv.clusters(ctx, c).CheckPins(ctx, puller.Lock.Pins(p.Dir)); err != nil {
		return err
	}
	var failure error
	if inv.flags.Bool("update") {
		if latest, failure = inv.latestPins(ctx, p, puller); latest == nil {
			return failure
		}
	}
	written, err := lockfile.Update(ctx, p.LockPath(), change)
	if err != nil {
		return err
	}
	failure = errors.Join(failure, printLock(inv, result), inv.clusters(ctx, c).ServePins(ctx, written.Pins(p.Dir)))
	inv.adviseAfterLock(result, usage)
	return failure
}

// usage gathers what the record and the attached clusters say was used.
func (inv *invocation) usage(ctx context.Context, puller *pull.Puller) (pinning.Usage, error) {
	pulls, err := inv.recordedPulls(ctx, puller.Kreg)
	if err != nil {
		return pinning.Usage{}, err
	}
	running, err := inv.runningImages(ctx, puller)
	if err != nil {
		return pinning.Usage{}, err
	}
	usage, err := pinning.Observe(ctx, puller.Kreg, puller.Settings, pulls, running)
	if err == nil && !puller.Settings.Offline {
		for _, reason := range usage.Vet(ctx, puller.Kreg, puller.Lock, puller.Upstreams) {
			inv.log.Warn(reason)
		}
	}
	return usage, err
}

func (inv *invocation) runningImages(ctx context.Context, puller *pull.Puller) ([]pinning.Running, error) {
	m := inv.clusters(ctx, puller.Kreg)
	clusters, err := m.Attached(ctx)
	if err != nil {
		return nil, err
	}
	var all []pinning.Running
	for _, cluster := range clusters {
		if only := inv.flags.String("cluster"); only != "" && only != cluster.Name {
			continue
		}
		nodes, nodesErr := pinning.Nodes(ctx, m, cluster, puller)
		pods, podsErr := pinning.Pods(ctx, m, cluster)
		if err := errors.Join(nodesErr, podsErr); err != nil && inv.flags.Bool("tidy") {
			return nil, fmt.Errorf("%w; without them --tidy could drop a pin that is in use, so start or delete that cluster", err)
		} else if err != nil {
			inv.log.Warn(err)
		}
		all = slices.Concat(all, nodes, pods)
	}
	return all, nil
}

// latestPins returns nil if it could not even start to ask.
func (inv *invocation) latestPins(ctx context.Context, p *project.Project, puller *pull.Puller) (*lockfile.File, error) {
	pins, err := pinning.Select(puller.Lock, inv.args)
	if err != nil {
		return nil, err
	}
	retagger := &retag.Retagger{Client: puller.Kreg, Upstreams: puller.Upstreams, Dir: p.Dir, Log: inv.log}
	return pinning.Updater{Tag: puller.Latest, Branch: retagger.Update}.Resolve(ctx, puller.Lock, pins)
}
