package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/version"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/server"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "run the registry in the foreground",
		Description: "The flags and kreg.yaml win over the stored settings, and are not stored.\n" +
			"The parent's login is read from KREG_PARENT_USERNAME and KREG_PARENT_PASSWORD.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "addr", EnvVars: []string{"KREG_ADDR"}, Usage: "listen on `HOST:PORT`", DefaultText: "127.0.0.1 and --port"},
			&cli.StringFlag{Name: "data-dir", EnvVars: []string{"KREG_DATA_DIR"}, Usage: "keep the data in `DIR`", DefaultText: "kreg's state folder"},
			&cli.BoolFlag{Name: "offline", EnvVars: []string{"KREG_OFFLINE"}, Usage: "open no outgoing connection"},
			&cli.StringSliceFlag{Name: "upstream", EnvVars: []string{"KREG_UPSTREAM"}, Usage: "fetch a registry's images elsewhere, as `HOST=URL`"},
			&cli.StringFlag{Name: "parent", EnvVars: []string{"KREG_PARENT"}, Usage: "ask the shared cache at `URL` before any upstream"},
			&cli.StringSliceFlag{Name: "ca-file", EnvVars: []string{"KREG_CA_FILE"}, Usage: "also trust the certificates in `FILE`"},
			&cli.StringSliceFlag{Name: "allow-host", EnvVars: []string{"KREG_ALLOW_HOSTS"}, Usage: "answer clients that reach kreg by this DNS `NAME`"},
		},
		Action: action(exactly(0), runServe),
	}
}

func runServe(ctx context.Context, inv *invocation) (err error) {
	p, err := inv.project()
	if err != nil {
		return err
	}
	overlay, err := serveSettings(ctx, inv, p)
	if err != nil {
		return err
	}
	lock, err := lockfile.Read(p.LockPath())
	if err != nil {
		return err
	}
	addr, port, err := serveAddress(inv, p)
	if err != nil {
		return err
	}
	dir := inv.flags.String("data-dir")
	if dir == "" {
		state, err := statedir.Default()
		if err != nil {
			return fmt.Errorf("%w; choose a data directory with --data-dir", err)
		}
		dir = filepath.Join(state.Instance(port), "data")
	}

	server.TuneHeap()
	inv.log.SetFormatter(stampedFormatter{})
	s, err := server.New(server.Options{Dir: dir, Overlay: overlay, Log: inv.log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --addr", err)
	}
	defer listener.Close()
	if p.Found {
		if err := s.SetPins(ctx, lock.Pins(p.Dir)); err != nil {
			return fmt.Errorf("%s: %w", p.LockPath(), err)
		}
	}
	inv.log.Infof("kreg %s listens on %s, with its data in %s", version.String(), listener.Addr(), dir)
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok && !tcp.IP.IsLoopback() {
		inv.log.Info("there is no login: whoever can reach this address can read and change the images")
	}
	return s.Serve(ctx, listener)
}

func serveAddress(inv *invocation, p *project.Project) (addr string, port int, err error) {
	if addr = inv.flags.String("addr"); addr == "" {
		addr = "127.0.0.1:" + strconv.Itoa(cmp.Or(inv.flags.Int("port"), p.Port, imageref.DefaultPort))
	}
	_, text, splitErr := net.SplitHostPort(addr)
	number, portErr := strconv.ParseUint(text, 10, 16)
	if splitErr != nil || portErr != nil {
		return "", 0, usageErrorf("%q is not an address to listen on; write it as HOST:PORT, such as 127.0.0.1:5001", addr)
	}
	return addr, int(number), nil
}

// serveSettings lays the flags over kreg.yaml.
func serveSettings(ctx context.Context, inv *invocation, p *project.Project) (api.Settings, error) {
	urls, err := inv.upstreamFlags()
	if err != nil {
		return api.Settings{}, err
	}
	for host, url := range urls {
		if url == "" {
			return api.Settings{}, usageErrorf("--upstream takes HOST=URL, and %s has no URL", host)
		}
	}
	withFlags := *p
	if url := inv.flags.String("parent"); url != "" {
		withFlags.Parent = &project.Upstream{URL: url}
	}
	if withFlags.Parent != nil && os.Getenv("KREG_PARENT_USERNAME") != "" {
		withFlags.Parent = &project.Upstream{URL: withFlags.Parent.URL, UsernameEnv: "KREG_PARENT_USERNAME", PasswordEnv: "KREG_PARENT_PASSWORD"}
	}
	settings, err := egress.Settings(ctx, api.Settings{}, &withFlags, urls, inv.log)
	if err != nil {
		return settings, err
	}
	for _, path := range inv.flags.StringSlice("ca-file") {
		if path == "" {
			continue
		}
		certificates, err := egress.ReadCertificates(path)
		if err != nil {
			return settings, fmt.Errorf("--ca-file: %w", err)
		}
		settings.CAs += certificates
	}
	settings.Offline = inv.flags.Bool("offline")
	settings.AllowedHosts = inv.list("allow-host")
	return settings, nil
}
