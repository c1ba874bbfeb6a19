// Package cli owns the command line. Each command has a file, in which it
// parses its flags, calls one method of the workspace and prints the result.
package cli

import (
	"context"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/base/interrupt"
	"github.com/kreg-dev/kreg/internal/hermetic/run"
)

// Run runs the command that args name.
func Run(ctx context.Context, streams Streams, args []string) error {
	if err := run.FindEnclosing().RestoreEnvironment(); err != nil {
		return err
	}
	streams.In = interrupt.Reader(ctx, streams.In)
	app := newApp(streams)
	args, err := arrange(app.Commands, args)
	if err != nil {
		return err
	}
	err = app.RunContext(ctx, append([]string{app.Name}, args...))
	if err != nil && ctx.Err() != nil {
		return interrupted(err)
	}
	return err
}

func newApp(streams Streams) *cli.App {
	commands := allCommands()
	finish(commands)
	return &cli.App{
		Name:      "kreg",
		HelpName:  "kreg",
		Usage:     "a local registry and cache that frees kind tests from the network",
		UsageText: "kreg COMMAND [flags]",
		Description: "Start with `kreg run make test-e2e`, or `kreg cluster create`.\n" +
			"Flags work before and after arguments.",
		Commands:              commands,
		Flags:                 globalFlags(""),
		Reader:                streams.In,
		Writer:                streams.Out,
		ErrWriter:             streams.Err,
		HideVersion:           true,
		CustomAppHelpTemplate: appHelpTemplate(),
		// URLs, selectors and build arguments may hold commas.
		DisableSliceFlagSeparator: true,
		OnUsageError:              onUsageError,
		// Only main exits.
		ExitErrHandler: func(*cli.Context, error) {},
	}
}

// appHelpTemplate is urfave/cli's, with the categories in the order of their commands
// rather than that of the alphabet.
func appHelpTemplate() string {
	const inOrder = `{{$category := ""}}{{range .VisibleCommands}}{{if .Category}}
{{- if ne .Category $category}}{{$category = .Category}}
   {{.Category}}:{{end}}
     {{join .Names ", "}}{{"\t"}}{{.Usage}}{{end}}{{end}}`
	return strings.Replace(cli.AppHelpTemplate, `{{template "visibleCommandCategoryTemplate" .}}`, inOrder, 1)
}

// finish gives every command what they all share.
func finish(commands []*cli.Command) {
	for _, command := range commands {
		command.Flags = append(command.Flags, globalFlags("Global")...)
		for _, flag := range command.Flags {
			if toggle, ok := flag.(*cli.BoolFlag); ok && !toggle.Value {
				toggle.DisableDefaultText = true
			}
		}
		command.OnUsageError = onUsageError
		command.HideHelpCommand = true
		finish(command.Subcommands)
	}
}

func globalFlags(category string) []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{
			Name: "port", Category: category, EnvVars: []string{"KREG_HOST_PORT"},
			Usage: "the registry's `PORT` on this machine", DefaultText: "kreg.yaml's, or 5001",
		},
		&cli.StringFlag{
			Name: "registry", Category: category, EnvVars: []string{"KREG_REGISTRY"},
			Usage: "use the kreg at `HOST:PORT` that something else started",
		},
		&cli.StringFlag{
			Name: "project", Category: category,
			Usage: "the `DIR` of kreg.yaml and kreg.lock", DefaultText: "found upward from here",
		},
		&cli.BoolFlag{
			Name: "quiet", Aliases: []string{"q"}, Category: category,
			Usage: "print only results, warnings and errors", DisableDefaultText: true,
		},
		&cli.BoolFlag{Name: "verbose", Category: category, Usage: "explain each step", DisableDefaultText: true},
	}
}
