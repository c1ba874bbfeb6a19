package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/launcher"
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

// statusReport is the JSON output of status and up.
type statusReport struct {
	Running bool   `json:"running"`
	Address string `json:"address"`
	launcher.Info
	api.Status
	Upstreams map[string]string `json:"upstreams,omitempty"`
	Parent    string            `json:"parent,omitempty"`
	Direct    []string          `json:"direct,omitempty"`
	Clusters  []string          `json:"clusters"`
}

func runStatus(ctx context.Context, inv *invocation) error {
	c, err := inv.client()
	if err != nil {
		return err
	}
	clusters, err := inv.clusters(ctx, c).Attached(ctx)
	if err != nil {
		return err
	}
	if err := launcher.Ping(ctx, c); err != nil {
		report := statusReport{Address: pushAddress(c), Status: api.Status{StandIns: []string{}}, Clusters: cluster.Names(clusters)}
		return cmp.Or(printResult(inv, report, func(io.Writer) {}), fmt.Errorf("%w\nStart it with `kreg up`", err))
	}
	info := launcher.Info{Runtime: launcher.External}
	if !inv.external() {
		d, err := inv.daemon()
		if err != nil {
			return err
		}
		if info, err = d.Inspect(ctx); err != nil {
			return err
		}
	}
	report, err := newStatusReport(ctx, c, info, clusters)
	if err != nil {
		return err
	}
	return printResult(inv, report, report.print)
}

// pushAddress returns the HOST:PORT by which this machine reaches the registry.
func pushAddress(c *client.Client) string { return cmp.Or(c.Home().Alias, c.Home().Host()) }

func newStatusReport(ctx context.Context, c *client.Client, info launcher.Info, clusters []cluster.Cluster) (statusReport, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return statusReport{}, err
	}
	settings, err := c.Settings(ctx)
	report := statusReport{
		Running: true, Address: pushAddress(c), Info: info, Status: status,
		Upstreams: map[string]string{}, Direct: settings.Direct, Clusters: cluster.Names(clusters),
	}
	for host, upstream := range settings.Upstreams {
		report.Upstreams[host] = upstream.URL
	}
	if settings.Parent != nil {
		report.Parent = settings.Parent.URL
	}
	return report, err
}

func (r statusReport) headline() string {
	how := "started by something else"
	switch r.Runtime {
	case launcher.Container:
		how = "container " + r.Container
	case launcher.Process:
		how = fmt.Sprint("background process ", r.PID)
	}
	mode := "online"
	if r.Offline {
		mode = "offline"
	}
	if r.Pins > 0 {
		mode += fmt.Sprintf(", pins: %d from %s", r.Pins, r.Project)
	}
	return fmt.Sprintf("kreg is up at %s (%s, %s)", r.Address, how, mode)
}

func (r statusReport) print(w io.Writer) {
	row := func(label, value string) {
		if value != "" {
			fmt.Fprintf(w, "%s:\t%s\n", label, value)
		}
	}
	fmt.Fprintln(w, r.headline())
	row("version", r.Version)
	row("listening on", r.Listen)
	row("volume", r.Volume)
	row("data", r.DataDir)
	row("free space", brief.Size(r.FreeBytes))
	row("clusters", cmp.Or(strings.Join(r.Clusters, ", "), "none"))
	for _, host := range slices.Sorted(maps.Keys(r.Upstreams)) {
		row("upstream", host+" at "+cmp.Or(r.Upstreams[host], "its own address"))
	}
	row("parent", r.Parent)
	row("direct", strings.Join(r.Direct, ", "))
	for _, name := range r.StandIns {
		row("stand-in", name)
	}
}

// mentionStandIns reminds the user of names that no longer mean what they seem
// to. Those that kreg.yaml declares are meant so.
func (inv *invocation) mentionStandIns(status api.Status) {
	names, remedy := status.StandIns, "--stand-ins"
	if p, err := inv.project(); err == nil && slices.ContainsFunc(names, p.DeclaresStandIn) {
		names, remedy = slices.DeleteFunc(slices.Clone(names), p.DeclaresStandIn), "NAME"
	}
	if len(names) > 0 {
		inv.log.Infof("Note: pushed images stand in for %s. Remove them with `kreg rm %s`.", brief.List(names, 5), remedy)
	}
}
