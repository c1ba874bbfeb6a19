package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/cluster/doctor"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "follow an image's way to a pod, and stop at the broken link",
		Description: "It runs a short-lived pod in kube-system on each node of the attached clusters.\n" +
			"Exits with 1 when a link is broken.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "fix", Usage: "mend what is kreg's own; it deletes no cluster and no image"},
			&cli.StringFlag{Name: "name", Aliases: []string{"n"}, Usage: "check the cluster `NAME`, attached or not", DefaultText: "the attached ones"},
			outputFlag(),
		},
		Action: action(exactly(0), runDoctor),
	}
}

// doctorReport is the JSON output of doctor.
type doctorReport struct {
	Healthy  bool             `json:"healthy"`
	Findings []doctor.Finding `json:"findings"`
}

func runDoctor(ctx context.Context, inv *invocation) error {
	c, err := inv.client()
	if err != nil {
		return err
	}
	var report doctorReport
	d := &doctor.Doctor{
		Clusters: inv.clusters(ctx, c),
		Cluster:  inv.flags.String("name"),
		Pins:     inv.pins,
		Missing:  func(ctx context.Context) ([]string, error) { return inv.missingLocked(ctx, c) },
		Fix:      inv.flags.Bool("fix"),
		Report: func(f doctor.Finding) {
			report.Findings = append(report.Findings, f)
			if inv.flags.String("output") == "text" {
				printFinding(inv.streams.Out, f)
			}
		},
	}
	_, d.EngineErr = inv.engine(ctx)
	if !inv.external() {
		if d.Daemon, err = inv.daemon(); err != nil {
			return err
		}
	}
	report.Healthy = d.Run(ctx)
	if err := cmp.Or(ctx.Err(), printResult(inv, report, func(io.Writer) {})); err != nil || report.Healthy {
		return err
	}
	broken := report.Findings[len(report.Findings)-1]
	if broken.Fixable {
		return fmt.Errorf("the link %q is broken; `kreg doctor --fix` can mend it", broken.Link)
	}
	return fmt.Errorf("the link %q is broken", broken.Link)
}

func printFinding(w io.Writer, f doctor.Finding) {
	const indent = "\n                    "
	evidence := strings.ReplaceAll(strings.TrimSpace(f.Evidence), "\n", indent)
	if f.Cluster != "" {
		evidence = f.Cluster + ": " + evidence
	}
	if f.Remedy != "" {
		evidence += indent + "To mend: " + f.Remedy
	}
	fmt.Fprintf(w, "%-7s %-11s %s\n", f.Status, f.Link, evidence)
}
