package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/pinning"
	"github.com/kreg-dev/kreg/internal/workspace"
)

func lockCommand() *cli.Command {
	return &cli.Command{
		Name:      "lock",
		Usage:     "pin the images, files, charts and git refs that were fetched, in kreg.lock",
		ArgsUsage: "[--update [NAME|URL...]]",
		Description: "Adds all that was fetched from upstreams since the last `kreg report --reset`, and the images that\n" +
			"a node or a pod of the project's clusters runs. It moves and drops no pin unless told to.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "check", Usage: "write nothing, and exit 1 if kreg.lock would change"},
			&cli.BoolFlag{Name: "update", Usage: "ask the upstreams again for the named pins, or for all"},
			&cli.BoolFlag{Name: "tidy", Usage: "also drop the pins that were not used"},
			&cli.BoolFlag{Name: "verify", Usage: "write nothing, and exit 1 if an origin no longer gives its pin"},
			clusterFilterFlag(),
			outputFlag(),
		},
		Action: action(atLeast(0), runLock),
	}
}

func runLock(ctx context.Context, inv *invocation) error {
	options := workspace.LockOptions{
		Check:   inv.flags.Bool("check"),
		Tidy:    inv.flags.Bool("tidy"),
		Update:  inv.flags.Bool("update"),
		Names:   inv.args,
		Cluster: inv.flags.String("cluster"),
	}
	if inv.flags.Bool("verify") {
		return runVerify(ctx, inv, options)
	}
	if len(options.Names) > 0 && !options.Update {
		return usageErrorf("names go with --update; to pin a new image, run `kreg pull %s` and then `kreg lock`", inv.args[0])
	}
	if options.Update && options.Check {
		return usageErrorf("--update moves pins and --check writes nothing, so choose one")
	}
	result, lockErr := inv.ws.Lock(ctx, options)
	if result == nil {
		return lockErr
	}
	if err := printResult(inv, result, func(w io.Writer) { printLock(w, result, options.Check) }); err != nil {
		return errors.Join(lockErr, err)
	}
	if options.Check {
		return lockVerdict(inv, result)
	}
	summarizeLock(inv, result)
	return lockErr
}

func runVerify(ctx context.Context, inv *invocation, options workspace.LockOptions) error {
	if options.Check || options.Tidy || options.Update || options.Cluster != "" || len(options.Names) > 0 {
		return usageErrorf("--verify asks about every pin and ignores the record, so run it by itself")
	}
	verdicts, err := inv.ws.VerifyLock(ctx)
	if err != nil {
		return err
	}
	err = printResult(inv, verdicts, func(w io.Writer) {
		for _, verdict := range verdicts {
			state := "ok"
			if verdict.Problem != "" {
				state = "failed"
			}
			fmt.Fprintf(w, "%s\t%s\n", state, verdict.Name)
		}
	})
	if err != nil {
		return err
	}
	var problems []string
	for _, verdict := range verdicts {
		if verdict.Problem != "" {
			problems = append(problems, verdict.Name+": "+verdict.Problem)
		}
	}
	if len(problems) > 0 {
		list := strings.Join(problems, "\n  ")
		return fmt.Errorf("%d of %d pins cannot be fetched:\n  %s", len(problems), len(verdicts), list)
	}
	inv.log.Info("Every pin can still be fetched.")
	return nil
}

func printLock(w io.Writer, result *pinning.Result, check bool) {
	added, dropped := "added", "dropped"
	if check {
		added, dropped = "not pinned", "not used"
	}
	for _, change := range result.Changes {
		subject := change.Name + "@"
		if change.Kind != api.KindImage {
			subject = change.Name + " "
		}
		switch {
		case change.Old == "":
			fmt.Fprintf(w, "%s\t%s%s", added, subject, change.New)
		case change.New == "":
			fmt.Fprintf(w, "%s\t%s%s", dropped, subject, change.Old)
		default:
			fmt.Fprintf(w, "moved\t%s %s -> %s", change.Name, change.Old, change.New)
		}
		if change.Note != "" {
			fmt.Fprintf(w, " (%s)", change.Note)
		}
		fmt.Fprintln(w)
	}
	for _, name := range result.StandIns {
		fmt.Fprintf(w, "left out\t%s, a stand-in\n", name)
	}
}

// lockVerdict returns the failure of lock --check, if it has one.
func lockVerdict(inv *invocation, result *pinning.Result) error {
	var failures []error
	for _, mismatch := range result.Mismatches {
		failures = append(failures, fmt.Errorf("%s %s", mismatch.Name, mismatch.Message))
	}
	if len(result.Changes) > 0 {
		remedy := "kreg lock"
		if inv.flags.Bool("tidy") {
			remedy += " --tidy"
		}
		var names []string
		for _, change := range result.Changes {
			names = append(names, change.Name)
		}
		failures = append(failures,
			fmt.Errorf("kreg.lock is out of date for %s; run `%s` and commit the file", strings.Join(names, ", "), remedy))
	}
	if len(failures) == 0 {
		inv.log.Info("Everything that was pulled is pinned.")
	}
	return errors.Join(failures...)
}

func summarizeLock(inv *invocation, result *pinning.Result) {
	state := "is unchanged"
	if len(result.Changes) > 0 {
		state = "is written"
	}
	inv.log.Infof("%s %s. Pins: %d.", result.File, state, result.Pins)
	moved := func(change pinning.Change) bool { return change.Old != "" && change.New != "" }
	if slices.ContainsFunc(result.Changes, moved) {
		inv.suggest("Next: `kreg pull` fetches what the pins now name.")
	}
}
