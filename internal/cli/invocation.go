package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"strings"
	"unicode"

	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/workspace"
)

// invocation is one run of one command: its flags, arguments, streams and workspace.
type invocation struct {
	flags   *cli.Context
	args    []string
	streams Streams
	// log writes to standard error. Info is for progress, which --quiet hides,
	// and Debug is for --verbose.
	log *logrus.Logger

	ws *workspace.Workspace
}

// arity is how many arguments a command takes.
type arity struct{ min, max int }

func exactly(n int) arity { return arity{n, n} }
func atLeast(n int) arity { return arity{n, math.MaxInt} }

// action adapts run to urfave/cli, and checks what all commands check.
func action(want arity, run func(context.Context, *invocation) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		args := c.Args().Slice()
		if len(args) < want.min {
			return usageErrorf("too few arguments; usage: %s %s", c.Command.HelpName, c.Command.ArgsUsage)
		}
		if len(args) > want.max {
			return usageErrorf("unexpected argument %q; see `%s --help`", args[want.max], c.Command.HelpName)
		}
		inv, err := newInvocation(c)
		if err != nil {
			return err
		}
		runErr := run(c.Context, inv)
		closeErr := inv.ws.Close(c.Context)
		return errors.Join(runErr, closeErr)
	}
}

// newInvocation opens the workspace that the global flags describe.
func newInvocation(c *cli.Context) (*invocation, error) {
	streams := Streams{In: c.App.Reader, Out: c.App.Writer, Err: c.App.ErrWriter}
	log := newLogger(streams.Err, c.Bool("quiet"), c.Bool("verbose"))
	options := workspace.Options{
		Dir:         c.String("project"),
		Port:        c.Int("port"),
		Registry:    c.String("registry"),
		NodeAddress: c.String("node-address"),
		Pods:        podsChoice(c),
		Stdin:       streams.In,
		Log:         log,
	}
	if !c.Bool("quiet") {
		options.Progress = streams.Err
	}
	// An empty KREG_HOST_PORT also gives 0, and means the default.
	if options.Port == 0 && c.Count("port") > 0 {
		return nil, usageErrorf("--port 0 is not between 1 and 65535")
	}
	ws := workspace.Open(options)
	// A command may have no use for the project, but a mistyped one should not pass.
	if options.Dir != "" && !isDir(options.Dir) {
		_, err := ws.Project()
		return nil, err
	}
	return &invocation{flags: c, args: c.Args().Slice(), streams: streams, log: log, ws: ws}, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// require returns a usage error unless each of the flags was given. It stands
// in for urfave/cli's Required, whose error cannot be told from a failure.
func (inv *invocation) require(flags ...string) error {
	for _, flag := range flags {
		if !inv.flags.IsSet(flag) {
			return usageErrorf("--%s is required; see `%s --help`", flag, inv.flags.Command.HelpName)
		}
	}
	return nil
}

// suggest prints a next step, for a person at a terminal. In a log it would be noise.
func (inv *invocation) suggest(format string, args ...any) {
	if isTerminal(inv.streams.Err) {
		inv.log.Infof(format, args...)
	}
}

// list returns the values of a flag that may be repeated, or hold several with
// commas or spaces between them, as one variable must.
func (inv *invocation) list(flag string) []string {
	values := strings.Join(inv.flags.StringSlice(flag), " ")
	return strings.FieldsFunc(values, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
