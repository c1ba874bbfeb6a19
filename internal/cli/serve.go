package cli

import (
	"context"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/host/resident"
	"github.com/kreg-dev/kreg/internal/workspace"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "run the registry in the foreground",
		Description: "The flags and kreg.yaml win over the stored settings, and are not stored.\n" +
			"The parent's login is read from KREG_PARENT_USERNAME and KREG_PARENT_PASSWORD.",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name: "addr", EnvVars: []string{"KREG_ADDR"},
				Usage: "listen on `HOST:PORT`", DefaultText: "127.0.0.1 and --port",
			},
			&cli.StringFlag{
				Name: "data-dir", EnvVars: []string{"KREG_DATA_DIR"},
				Usage: "keep the data in `DIR`", DefaultText: "kreg's state folder",
			},
			&cli.BoolFlag{
				Name: "offline", EnvVars: []string{"KREG_OFFLINE"},
				Usage: "open no outgoing connection",
			},
			&cli.StringSliceFlag{
				Name: "upstream", EnvVars: []string{"KREG_UPSTREAM"},
				Usage: "fetch a registry's images elsewhere, as `HOST=URL`",
			},
			&cli.StringFlag{
				Name: "parent", EnvVars: []string{"KREG_PARENT"},
				Usage: "ask the shared cache at `URL` before any upstream",
			},
			&cli.StringSliceFlag{
				Name: "ca-file", EnvVars: []string{"KREG_CA_FILE"},
				Usage: "also trust the certificates in `FILE`",
			},
			&cli.StringSliceFlag{
				Name: "allow-host", EnvVars: []string{"KREG_ALLOW_HOSTS"},
				Usage: "answer clients that reach kreg by this DNS `NAME`",
			},
		},
		Action: action(exactly(0), runServe),
	}
}

func runServe(ctx context.Context, inv *invocation) error {
	upstreams, err := upstreamFlags(inv)
	if err != nil {
		return err
	}
	for host, url := range upstreams {
		if url == "" {
			return usageErrorf("--upstream takes HOST=URL, and %s has no URL", host)
		}
	}
	options := workspace.ServeOptions{
		Addr:         inv.flags.String("addr"),
		DataDir:      inv.flags.String("data-dir"),
		Offline:      inv.flags.Bool("offline"),
		Upstreams:    upstreams,
		CAFiles:      slices.DeleteFunc(inv.flags.StringSlice("ca-file"), func(path string) bool { return path == "" }),
		AllowedHosts: inv.list("allow-host"),
	}
	options.Parent.URL = inv.flags.String("parent")
	if os.Getenv("KREG_PARENT_USERNAME") != "" {
		options.Parent.UsernameEnv = "KREG_PARENT_USERNAME"
		options.Parent.PasswordEnv = "KREG_PARENT_PASSWORD"
	}
	inv.log.SetFormatter(stampedFormatter{})
	endTrim := resident.Trim()
	defer endTrim()
	return inv.ws.Serve(ctx, options)
}
