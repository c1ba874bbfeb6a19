package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/hermetic/run"
	"github.com/kreg-dev/kreg/internal/workspace"
)

// Exit prints the outcome of [Run] and returns the exit code: 0 for success, 1
// for a failure or a check that found problems, and 2 for wrong usage. The
// command of `kreg run` passes its own on.
func Exit(streams Streams, err error) int {
	if err == nil {
		return 0
	}
	if exit, failed := errors.AsType[*run.ExitError](err); failed {
		return passOn(streams, exit)
	}
	fmt.Fprintln(streams.Err, "kreg:", err)
	if errors.As(err, new(workspace.UsageError)) {
		return 2
	}
	return 1
}

// passOn ends kreg as the command of a run ended.
func passOn(streams Streams, exit *run.ExitError) int {
	if exit.Cause != nil {
		fmt.Fprintln(streams.Err, "kreg:", exit.Cause)
	}
	if exit.Interrupted {
		run.Interrupt()
	}
	return exit.Code
}

// usageErrorf returns an error that blames the command line.
func usageErrorf(format string, args ...any) error { return workspace.UsageErrorf(format, args...) }

func onUsageError(c *cli.Context, err error, _ bool) error {
	for _, flag := range c.Command.Flags {
		// The flag package says no more of a bad duration than this.
		_, isDuration := flag.(*cli.DurationFlag)
		if isDuration && strings.HasSuffix(err.Error(), "-"+flag.Names()[0]+": parse error") {
			return usageErrorf("--%s takes a duration with its unit, such as 90s or 5m", flag.Names()[0])
		}
	}
	return usageErrorf("%w; see `%s --help`", err, c.Command.HelpName)
}

// interrupted words the failure of a command that a signal stopped.
func interrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted; it is safe to run the command again")
	}
	return fmt.Errorf("interrupted: %w", err)
}
