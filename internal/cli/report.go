package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/workspace"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:        "report",
		Usage:       "show what was pulled, and where it came from",
		Description: "Covers this project since the last `kreg report --reset`, across restarts of the registry.",
		Flags: []cli.Flag{
			&cli.BoolFlag{
				Name:  "check",
				Usage: "exit 1 if anything needed the network, was refused, was live, or was not what kreg.lock pins",
			},
			&cli.BoolFlag{Name: "reset", Usage: "empty the record, or with --cluster that cluster's part"},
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
	if inv.flags.Bool("reset") {
		return runReset(ctx, inv)
	}
	result, err := inv.ws.Report(ctx, inv.flags.String("cluster"))
	if err != nil {
		return err
	}
	home, err := inv.ws.Home()
	if err != nil {
		return err
	}
	if err := printResult(inv, result, func(w io.Writer) { printReport(w, result, home) }); err != nil {
		return err
	}
	if !inv.flags.Bool("check") {
		return nil
	}
	if len(result.Pulls) == 0 {
		inv.log.Warn("nothing was pulled, so this check proves nothing; " +
			"do the tests run under `kreg run`, or in a cluster that `kreg status` lists for this project?")
	}
	return reportVerdict(result)
}

func runReset(ctx context.Context, inv *invocation) error {
	if inv.flags.Bool("check") {
		return usageErrorf("--reset empties the record, so it does not go with --check")
	}
	if err := inv.ws.ResetRecord(ctx, inv.flags.String("cluster")); err != nil {
		return err
	}
	inv.log.Info("The record of pulls is empty.")
	empty := report.Report{Pulls: []api.Pull{}, Problems: []report.Problem{}}
	return printResult(inv, empty, func(io.Writer) {})
}

// reportVerdict returns the failure of report --check, if it has one.
func reportVerdict(result report.Report) error {
	if len(result.Problems) == 0 {
		return nil
	}
	lines := []string{"the run was not hermetic:"}
	for _, problem := range result.Problems {
		lines = append(lines, "  "+problem.Name+" "+problem.Message)
	}
	lines = append(lines, "These stay in the record until `kreg report --reset`.")
	return errors.New(strings.Join(lines, "\n"))
}

func printReport(w io.Writer, r report.Report, home imageref.Home) {
	if len(r.Pulls) == 0 && r.Dropped == 0 {
		fmt.Fprintln(w, "Nothing has been pulled since the last reset.")
		return
	}
	fmt.Fprintln(w, "NAME\tDIGEST\tSOURCE\tBYTES\tCLUSTER")
	for _, pull := range withModulesSummed(r.Pulls) {
		name, content := describePull(pull, home)
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", name, content, pull.Source, brief.Size(pull.Bytes), cmp.Or(pull.Cluster, "-"))
	}
	things := "images"
	if len(api.ImagePulls(r.Pulls)) < len(r.Pulls) {
		things = "pulls"
	}
	fmt.Fprintf(w, "\n%s in all, %s of it for %s that needed the network.\n",
		brief.Size(r.Bytes), brief.Size(r.NetworkBytes), things)
	for _, note := range reportNotes(r, home) {
		fmt.Fprintln(w, note)
	}
	for _, miss := range r.Misses {
		if miss.Hint != "" {
			fmt.Fprintf(w, "Hint: %s: %s\n", miss.Name, miss.Hint)
		}
	}
}

// describePull returns the first two columns of a row.
func describePull(pull api.Pull, home imageref.Home) (name, content string) {
	switch {
	case pull.IsImage():
		return workspace.PodName(home, pull.Name), cmp.Or(pull.Digest, "-")
	case pull.Kind == api.KindLive || pull.Kind == api.KindMissing:
		return report.Requested(pull), string(pull.Kind)
	case pull.Item == nil:
		return pull.Name, "-"
	}
	return report.Requested(pull), cmp.Or(pull.Item.Commit, pull.Digest, "-")
}

// withModulesSummed has one row for each source of Go modules, of which a build fetches thousands.
func withModulesSummed(pulls []api.Pull) []api.Pull {
	var rows []api.Pull
	files := map[api.Source]int{}
	bytes := map[api.Source]int64{}
	for _, pull := range pulls {
		if pull.Kind != api.KindModule || !report.Served(pull) {
			rows = append(rows, pull)
			continue
		}
		files[pull.Source]++
		bytes[pull.Source] += pull.Bytes
	}
	for _, source := range slices.Sorted(maps.Keys(files)) {
		name := describeModules(files[source])
		rows = append(rows, api.Pull{Kind: api.KindModule, Name: name, Source: source, Bytes: bytes[source]})
	}
	return rows
}

func describeModules(files int) string { return fmt.Sprintf("Go modules (files: %d)", files) }

// reportNotes says what the table has no column for.
func reportNotes(r report.Report, home imageref.Home) []string {
	var notes []string
	for _, pull := range r.Pulls {
		name := report.Requested(pull)
		if pull.IsImage() {
			name = workspace.PodName(home, name)
		}
		switch {
		case pull.Kind == api.KindLive:
			notes = append(notes, "Live: "+name+": "+pull.Reason)
		case pull.Source == api.Refused:
			notes = append(notes, "Refused offline: "+name)
		case pull.Source == api.Failed:
			notes = append(notes, "Failed: "+name+": "+pull.Reason)
		case pull.HiddenPin != "" && pull.HiddenPin != pull.Digest:
			notes = append(notes, "A stand-in hid the pin of "+name)
		}
	}
	if r.Dropped > 0 {
		notes = append(notes, fmt.Sprintf("The record overflowed, and %d pulls are not shown", r.Dropped))
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}
