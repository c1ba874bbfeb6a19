// Command kreg is a local registry and pull-through cache for kind clusters,
// with the fixtures that operator tests need.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kreg-dev/kreg/internal/cli"
)

// gracePeriod is how long a command gets to clean up after a signal. It leaves
// time to delete a cluster, and ends a command that waits where it cannot be
// interrupted, such as in opening a named pipe.
const gracePeriod = 2 * time.Minute

func main() {
	streams := cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. A second one ends the process.
	context.AfterFunc(ctx, stop)

	done := make(chan error, 1)
	go func() { done <- cli.Run(ctx, streams, os.Args[1:]) }()
	context.AfterFunc(ctx, func() {
		time.Sleep(gracePeriod)
		done <- errors.New("interrupted, and the command did not stop in time; it is safe to run it again")
	})
	os.Exit(cli.Exit(streams, <-done))
}
