package cli

import (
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
		Description: "It runs a short-lived pod in kube-system on each node of the project's clusters.\n" +
			"Exits with 1 when a link is broken.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "fix", Usage: "repair what is kreg's own; it deletes no cluster and no image"},
			&cli.BoolFlag{Name: "verify", Usage: "also hash the whole store, and remove the files that are damaged"},
			&cli.StringFlag{
				Name: "name", Aliases: []string{"n"},
				Usage: "check the cluster `NAME`, attached or not", DefaultText: "the project's",
			},
			outputFlag(),
		},
		Action: action(exactly(0), runDoctor),
	}
}

func runDoctor(ctx context.Context, inv *invocation) error {
	options := doctor.Options{
		Cluster: inv.flags.String("name"),
		Verify:  inv.flags.Bool("verify"),
		Fix:     inv.flags.Bool("fix"),
	}
	if inv.flags.String("output") == "text" {
		options.Progress = func(f doctor.Finding) { printFinding(inv.streams.Out, f) }
	}
	report, err := inv.ws.Doctor(ctx, options)
	if err != nil {
		return err
	}
	// As text, the findings have been printed already.
	if err := printResult(inv, report, func(io.Writer) {}); err != nil {
		return err
	}
	if report.Healthy {
		return nil
	}
	broken := report.Findings[len(report.Findings)-1]
	if broken.Fixable {
		return fmt.Errorf("the link %q is broken; `kreg doctor --fix` can repair it", broken.Link)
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
		evidence += indent + "To fix: " + f.Remedy
	}
	fmt.Fprintf(w, "%-7s %-11s %s\n", f.Status, f.Link, evidence)
}
