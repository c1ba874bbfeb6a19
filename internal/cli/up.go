package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/workspace"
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
			&cli.BoolFlag{Name: "takeover", Usage: "make every attached cluster this project's"},
			outputFlag(),
		},
		Action: action(exactly(0), runUp),
	}
}

func runUp(ctx context.Context, inv *invocation) error {
	options, err := upOptions(inv)
	if err != nil {
		return err
	}
	status, err := inv.ws.Up(ctx, options)
	if err != nil {
		return err
	}
	if err := printResult(inv, status, func(w io.Writer) { fmt.Fprintln(w, headline(status)) }); err != nil {
		return err
	}
	if len(status.Missing) > 0 {
		things := "images"
		if slices.ContainsFunc(status.Missing, lockfile.IsAddress) {
			things = "pins"
		}
		missing := fmt.Errorf("the registry is offline, and lacks these %s of kreg.lock:\n  %s\n"+
			"Fetch them with `kreg pull`, or bring them with `kreg import`", things, strings.Join(status.Missing, "\n  "))
		if inv.flags.Bool("offline") {
			return missing
		}
		// A bare up may well be the line before that pull.
		inv.log.Warn(missing)
	}
	if len(status.Clusters) == 0 {
		suggestAfterUp(inv, status)
	}
	return nil
}

func upOptions(inv *invocation) (workspace.UpOptions, error) {
	options := workspace.UpOptions{
		Runtime:  launcher.Runtime(inv.flags.String("runtime")),
		DataDir:  inv.flags.String("data-dir"),
		Listen:   inv.flags.String("listen"),
		Reset:    inv.flags.Bool("reset"),
		Takeover: inv.flags.Bool("takeover"),
	}
	runtimes := []launcher.Runtime{"", launcher.Auto, launcher.Container, launcher.Process}
	switch {
	case !slices.Contains(runtimes, options.Runtime):
		return options, usageErrorf("there is no runtime %q; choose from: auto, container, process", options.Runtime)
	case options.Listen != "" && net.ParseIP(options.Listen) == nil:
		return options, usageErrorf("--listen takes an IP address, such as 0.0.0.0, and %q is not one", options.Listen)
	case inv.flags.Bool("offline") && inv.flags.Bool("online"):
		return options, usageErrorf("--offline and --online contradict each other")
	}
	if inv.flags.IsSet("offline") || inv.flags.Bool("online") {
		options.Offline = new(inv.flags.Bool("offline"))
	}
	var err error
	options.Upstreams, err = upstreamFlags(inv)
	return options, err
}

// upstreamFlags returns the URLs of --upstream by host. An empty one ends an override.
func upstreamFlags(inv *invocation) (map[string]string, error) {
	urls := map[string]string{}
	for _, pair := range inv.list("upstream") {
		host, url, found := strings.Cut(pair, "=")
		if !found || host == "" {
			return nil, usageErrorf("--upstream takes HOST=URL, such as docker.io=https://mirror.example.com")
		}
		urls[host] = url
	}
	return urls, nil
}

func suggestAfterUp(inv *invocation, status workspace.Status) {
	push := "docker push " + status.Address + "/app:1"
	if status.Podman {
		push = "podman push --tls-verify=false " + status.Address + "/app:1"
	}
	inv.suggest("Next:\n  %s    store an image", push)
	if status.Runtime != launcher.Process {
		inv.suggest("  %-*s    make a kind cluster that pulls through it", len(push), "kreg cluster create")
	}
}
