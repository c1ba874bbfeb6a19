package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:        "report",
		Usage:       "show what was pulled, and where it came from",
		Description: "Covers the time since the last `kreg report --reset`, across restarts of the registry.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "check", Usage: "exit 1 if anything needed the network, was refused, or was an undeclared stand-in for a pin"},
			&cli.BoolFlag{Name: "reset", Usage: "empty the record"},
			clusterFilterFlag(),
			outputFlag(),
		},
		Action: action(exactly(0), runReport),
	}
}

func clusterFilterFlag() cli.Flag {
	return &cli.StringFlag{Name: "cluster", Usage: "count only the kind cluster `NAME`"}
}

func runReport(ctx context.Context, inv *invocation) error {
	if inv.flags.Bool("reset") && (inv.flags.IsSet("cluster") || inv.flags.Bool("check")) {
		return usageErrorf("--reset empties the whole record, so it goes with neither --cluster nor --check")
	}
	p, err := inv.project()
	if err != nil {
		return err
	}
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	if inv.flags.Bool("reset") {
		if err := c.ResetPulls(ctx); err != nil {
			return err
		}
		inv.log.Info("The record of pulls is empty.")
		return printResult(inv, report.New(nil, nil), func(io.Writer) {})
	}
	pulls, err := inv.recordedPulls(ctx, c)
	if err != nil {
		return err
	}
	r := report.New(pulls, p.DeclaresStandIn)
	if inv.flags.Bool("check") && len(pulls) == 0 {
		inv.log.Warn("nothing was pulled, so this check proves nothing; do the tests run in a cluster that is attached to this registry?")
	}
	if err := printResult(inv, r, func(w io.Writer) { printReport(w, r, c) }); err != nil || !inv.flags.Bool("check") || len(r.Problems) == 0 {
		return err
	}
	lines := []string{"the run was not hermetic:"}
	for _, problem := range r.Problems {
		lines = append(lines, "  "+problem.Name+" "+problem.Message)
	}
	lines = append(lines, "These stay in the record until `kreg report --reset`.")
	return errors.New(strings.Join(lines, "\n"))
}

// recordedPulls returns the record, as --cluster narrows it. A name that means
// nothing is an error, or else a typing mistake would pass every check.
func (inv *invocation) recordedPulls(ctx context.Context, c *client.Client) ([]api.Pull, error) {
	all, err := c.Pulls(ctx)
	name := inv.flags.String("cluster")
	if err != nil || name == "" {
		return all, err
	}
	pulls := report.OfClusters(all, name)
	switch found, err := inv.clusters(ctx, c).Get(ctx, name); {
	case err == nil && !found.Mounts():
		return pulls, nil
	case err == nil || len(pulls) > 0: // One that is gone may have had the mount.
		return report.OfClusters(all, name, cluster.Mounted), nil
	}
	var known []string
	for _, pull := range all {
		if pull.Cluster != "" && !slices.Contains(known, pull.Cluster) {
			known = append(known, pull.Cluster)
		}
	}
	return nil, fmt.Errorf("there is no cluster %q, and none of that name has pulled anything; the record has: %s", name, cmp.Or(strings.Join(known, ", "), "no cluster"))
}

func printReport(w io.Writer, r report.Report, c *client.Client) {
	if len(r.Pulls) == 0 {
		fmt.Fprintln(w, "Nothing has been pulled since the last reset.")
		return
	}
	fmt.Fprintln(w, "NAME\tDIGEST\tSOURCE\tBYTES\tCLUSTER")
	var notes []string
	for _, pull := range r.Pulls {
		name := podName(c.Home(), pull.Name)
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", name, cmp.Or(pull.Digest, "-"), pull.Source, brief.Size(pull.Bytes), cmp.Or(pull.Cluster, "-"))
		switch name = report.Requested(pull); {
		case pull.Source == api.Refused:
			notes = append(notes, "Refused offline: "+name)
		case pull.Source == api.Failed:
			notes = append(notes, "Failed: "+name+": "+pull.Reason)
		case pull.HiddenPin != "" && pull.HiddenPin != pull.Digest:
			notes = append(notes, "A stand-in hid the pin of "+name)
		}
	}
	fmt.Fprintf(w, "\n%s in all, %s of it for images that needed the network.\n", brief.Size(r.Bytes), brief.Size(r.NetworkBytes))
	slices.Sort(notes)
	for _, note := range slices.Compact(notes) {
		fmt.Fprintln(w, note)
	}
}
