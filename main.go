// Command kreg is a local registry and pull-through cache for kind clusters,
// with the fixtures that operator tests need.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/kreg-dev/kreg/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. A second one ends the process.
	context.AfterFunc(ctx, stop)

	streams := cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	os.Exit(cli.Exit(streams, cli.Run(ctx, streams, os.Args[1:])))
}
