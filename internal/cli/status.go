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
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/workspace"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:        "status",
		Usage:       "show whether the registry runs, and how",
		Description: "Exits with 1 when the registry is down. It never starts it.",
		Flags:       []cli.Flag{outputFlag()},
		Action:      action(exactly(0), runStatus),
	}
}

func runStatus(ctx context.Context, inv *invocation) error {
	status, statusErr := inv.ws.Status(ctx)
	if status.Address == "" {
		return statusErr
	}
	printErr := printResult(inv, status, func(w io.Writer) { printStatus(w, status) })
	return errors.Join(statusErr, printErr)
}

func headline(status workspace.Status) string {
	how := "started by something else"
	switch status.Runtime {
	case launcher.Container:
		how = "container " + status.Container
	case launcher.Process:
		how = fmt.Sprint("background process ", status.PID)
	}
	mode := "online"
	if status.Offline {
		mode = "offline"
	}
	pins := status.Pins
	for _, count := range status.Items {
		pins += count
	}
	if pins > 0 {
		mode += fmt.Sprintf(", pins: %d from %s", pins, status.Project)
	}
	return fmt.Sprintf("kreg is up at %s (%s, %s)", status.Address, how, mode)
}

func printStatus(w io.Writer, status workspace.Status) {
	if !status.Running {
		return
	}
	row := func(label, value string) {
		if value != "" {
			fmt.Fprintf(w, "%s:\t%s\n", label, value)
		}
	}
	fmt.Fprintln(w, headline(status))
	row("version", status.Version)
	row("listening on", status.Listen)
	row("volume", status.Volume)
	row("data", status.DataDir)
	row("free space", brief.Size(status.FreeBytes))
	row("pins", describePins(status))
	row("clusters", describeClusters(status))
	for _, host := range slices.Sorted(maps.Keys(status.Upstreams)) {
		row("upstream", host+" at "+cmp.Or(status.Upstreams[host], "its own address"))
	}
	row("parent", status.Parent)
	row("direct", strings.Join(status.Direct, ", "))
	for _, name := range status.StandIns {
		row("stand-in", name)
	}
}

// describePins counts the pins by kind, or returns "" if all are images.
func describePins(status workspace.Status) string {
	if len(status.Items) == 0 {
		return ""
	}
	return fmt.Sprintf("images: %d, files: %d, charts: %d, git refs: %d, missing: %d", status.Pins,
		status.Items[api.KindFile], status.Items[api.KindChart], status.Items[api.KindGit], status.Items[api.KindMissing])
}

// describeClusters lists the attached clusters, each with its project if that is another.
func describeClusters(status workspace.Status) string {
	var clusters []string
	for _, name := range status.Clusters {
		if project := status.ClusterProjects[name]; project != "" && project != status.Project {
			name += " (of " + project + ")"
		}
		clusters = append(clusters, name)
	}
	return cmp.Or(strings.Join(clusters, ", "), "none")
}
