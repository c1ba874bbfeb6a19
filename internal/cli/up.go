package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/host/launcher"
)

func upCommand() *cli.Command {
	return &cli.Command{
		Name:  "up",
		Usage: "start the registry, or change its settings",
		Description: "Runs the registry as a container on the kind network, or as a background process when\n" +
			"there is no engine. Settings are stored: a flag that is left out keeps its last value.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "runtime", Usage: "run as `KIND`: auto, container or process"},
			&cli.StringFlag{Name: "data-dir", TakesFile: true, Usage: "keep images in `DIR` and not in a volume"},
			&cli.StringFlag{Name: "listen", Usage: "publish the port on `IP` and not only on 127.0.0.1; there is no login"},
			&cli.BoolFlag{Name: "offline", Usage: "serve only what is stored, and open no outgoing connection"},
			&cli.BoolFlag{Name: "online", Usage: "end --offline"},
			&cli.StringSliceFlag{Name: "upstream", Usage: "fetch a registry's images elsewhere, as `HOST=URL`; HOST= ends that"},
			&cli.BoolFlag{Name: "reset", Usage: "forget the stored settings first; images stay"},
			&cli.BoolFlag{Name: "takeover", Usage: "serve this project's pins although another project's clusters are attached"},
			outputFlag(),
		},
		Action: action(exactly(0), runUp),
	}
}

func runUp(ctx context.Context, inv *invocation) error {
	options, upstreams, err := parseUp(inv)
	if err != nil {
		return err
	}
	// What the flags and files say is checked before anything starts.
	if _, _, err := inv.pins(); err != nil {
		return err
	}
	p, err := inv.project()
	if err != nil {
		return err
	}
	asked, err := egress.Routes(api.Settings{}, p, upstreams)
	if err != nil {
		return err
	}
	options.Check = func(runtime launcher.Runtime) error { return launcher.CheckReachable(asked, runtime) }
	c, info, err := inv.bringUp(ctx, options)
	if err != nil {
		return err
	}
	if err := inv.checkPins(ctx, c); err != nil {
		return err
	}
	if inv.flags.Bool("offline") {
		if err := inv.finishFills(ctx, c); err != nil {
			return err
		}
	}
	if err := inv.changeSettings(ctx, c, upstreams, info.Runtime); err != nil {
		return err
	}
	if err := inv.handPins(ctx, c); err != nil {
		return err
	}
	clusters, err := inv.clusters(ctx, c).Rewire(ctx)
	if err != nil {
		return err
	}
	report, err := newStatusReport(ctx, c, info, clusters)
	if err != nil {
		return err
	}
	if err := printResult(inv, report, func(w io.Writer) { fmt.Fprintln(w, report.headline()) }); err != nil {
		return err
	}
	inv.warnAfterUp(report)
	if report.Offline {
		if err := inv.checkLockIsStored(ctx, c); err != nil {
			return err
		}
	}
	inv.adviseAfterUp(report)
	return nil
}

func parseUp(inv *invocation) (options launcher.Options, upstreams map[string]string, err error) {
	options = launcher.Options{
		Runtime: launcher.Runtime(inv.flags.String("runtime")),
		DataDir: inv.flags.String("data-dir"),
		Listen:  inv.flags.String("listen"),
		Reset:   inv.flags.Bool("reset"),
	}
	switch {
	case !slices.Contains([]launcher.Runtime{"", launcher.Auto, launcher.Container, launcher.Process}, options.Runtime):
		return options, nil, usageErrorf("there is no runtime %q; choose from: auto, container, process", options.Runtime)
	case options.Listen != "" && net.ParseIP(options.Listen) == nil:
		return options, nil, usageErrorf("--listen takes an IP address, such as 0.0.0.0, and %q is not one", options.Listen)
	case inv.flags.Bool("offline") && inv.flags.Bool("online"):
		return options, nil, usageErrorf("--offline and --online contradict each other")
	case inv.external() && (options.Runtime != "" || options.DataDir != "" || options.Listen != ""):
		return options, nil, usageErrorf("something else runs the registry that --registry names, so --runtime, --data-dir and --listen do not apply")
	}
	upstreams, err = inv.upstreamFlags()
	return options, upstreams, err
}

func (inv *invocation) bringUp(ctx context.Context, options launcher.Options) (*client.Client, launcher.Info, error) {
	if inv.external() {
		c, err := inv.registry(ctx)
		return c, launcher.Info{Runtime: launcher.External}, err
	}
	d, err := inv.daemon()
	if err != nil {
		return nil, launcher.Info{}, err
	}
	info, err := d.Up(ctx, options)
	return d.Client(), info, err
}

// finishFills gives the downloads that going offline would end a while to finish.
func (inv *invocation) finishFills(ctx context.Context, c *client.Client) error {
	patience, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := c.AwaitFills(patience, func() { inv.log.Info("Waiting for downloads in progress") })
	if err != nil && ctx.Err() == nil && patience.Err() != nil {
		inv.log.Warn("going offline ends downloads that are still in progress")
		return nil
	}
	return err
}

func (inv *invocation) changeSettings(ctx context.Context, c *client.Client, upstreams map[string]string, runtime launcher.Runtime) error {
	// Two runs that each change one setting must not undo each other.
	unlock, err := inv.clusters(ctx, c).State.Lock(ctx, fmt.Sprint("settings-", c.Home().Port))
	if err != nil {
		return err
	}
	defer unlock()
	var settings api.Settings
	if !inv.flags.Bool("reset") {
		if settings, err = c.Settings(ctx); err != nil {
			return err
		}
	}
	if settings, err = inv.mergeSettings(ctx, settings, upstreams); err != nil {
		return err
	}
	if inv.flags.IsSet("offline") || inv.flags.Bool("online") {
		settings.Offline = inv.flags.Bool("offline")
	}
	if err := launcher.CheckReachable(settings, runtime); err != nil {
		return err
	}
	return c.SetSettings(ctx, settings)
}

func (inv *invocation) warnAfterUp(report statusReport) {
	if report.Listen != "" && !net.ParseIP(report.Listen).IsLoopback() {
		inv.log.Warnf("the registry listens on %s and has no login: anyone who reaches that address can read and change its images and settings", report.Listen)
	}
	inv.mentionStandIns(report.Status)
}

func (inv *invocation) adviseAfterUp(report statusReport) {
	if len(report.Clusters) > 0 {
		return
	}
	inv.log.Infof("Next:\n  docker push %s/app:1    store an image", report.Address)
	if report.Runtime != launcher.Process {
		inv.log.Infof("  %-*s    make a kind cluster that pulls through it", len("docker push /app:1")+len(report.Address), "kreg cluster create")
	}
}

func (inv *invocation) checkLockIsStored(ctx context.Context, c *client.Client) error {
	missing, err := inv.missingLocked(ctx, c)
	if err != nil || len(missing) == 0 {
		return err
	}
	err = fmt.Errorf("the registry is offline, and lacks these images of kreg.lock:\n  %s\nFetch them with `kreg pull`, or bring them with `kreg import`", strings.Join(missing, "\n  "))
	if !inv.flags.Bool("offline") {
		// A bare up may well be the line before that pull.
		inv.log.Warn(err)
		return nil
	}
	return err
}
