package cli

import (
	"context"
	"math"
	"os"
	"strings"
	"sync"
	"unicode"

	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/base/progress"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/project"
)

// invocation is one run of one command: its flags, arguments and streams.
type invocation struct {
	flags   *cli.Context
	args    []string
	streams Streams
	// log writes to standard error. Info is for progress, which --quiet hides,
	// and Debug is for --verbose.
	log *logrus.Logger

	// What project and engine have found.
	loaded     *project.Project
	connect    sync.Once
	connected  *engine.Engine
	connectErr error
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
		streams := Streams{In: c.App.Reader, Out: c.App.Writer, Err: c.App.ErrWriter}
		inv := &invocation{
			flags:   c,
			args:    args,
			streams: streams,
			log:     newLogger(streams.Err, c.Bool("quiet"), c.Bool("verbose")),
		}
		defer inv.close()
		// A command may have no use for the project, but a mistyped one should not pass.
		if info, err := os.Stat(c.String("project")); c.String("project") != "" && (err != nil || !info.IsDir()) {
			_, err := inv.project()
			return err
		}
		return run(c.Context, inv)
	}
}

func (inv *invocation) close() {
	if inv.connected != nil {
		inv.connected.Close()
	}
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

// progress returns a display for transfers, which the caller closes.
func (inv *invocation) progress() *progress.Display {
	if inv.flags.Bool("quiet") {
		return nil
	}
	return progress.New(inv.streams.Err)
}

// list returns the values of a flag that may be repeated, or hold several with
// commas or spaces between them, as one variable must.
func (inv *invocation) list(flag string) []string {
	values := strings.Join(inv.flags.StringSlice(flag), " ")
	return strings.FieldsFunc(values, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
