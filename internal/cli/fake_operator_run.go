package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/fakeoperator"
	"github.com/kreg-dev/kreg/internal/operator/fakeoperator/manager"
)

// fakeOperatorRunCommand is the entry point of the fake operator's image.
// Bundles on disk hold these flags, so they must keep their meaning.
func fakeOperatorRunCommand() *cli.Command {
	return &cli.Command{
		Name:   "run",
		Hidden: true,
		Usage:  "be the fake operator, in its pod",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "name", Usage: "the package's `NAME`"},
			&cli.StringFlag{Name: "operator-version", Usage: "the `VERSION` to write into each Widget"},
			&cli.StringFlag{Name: "api-version", Value: "v1", Usage: "read Widgets in the API `VERSION`"},
			&cli.BoolFlag{Name: "webhooks", Usage: "serve the webhooks"},
			&cli.BoolFlag{Name: "finalizer", Usage: "hold each Widget with a finalizer"},
			&cli.BoolFlag{Name: "crash", Usage: "exit at once"},
			&cli.BoolFlag{Name: "never-ready", Usage: "fail the readiness probe"},
		},
		Action: action(exactly(0), runFakeOperator),
	}
}

func runFakeOperator(ctx context.Context, inv *invocation) error {
	if err := inv.require("name", "operator-version"); err != nil {
		return err
	}
	m := &manager.Manager{
		Group:      fakeoperator.Group(inv.flags.String("name")),
		APIVersion: inv.flags.String("api-version"),
		Version:    inv.flags.String("operator-version"),
		Namespaces: strings.Split(os.Getenv("WATCH_NAMESPACE"), ","),
		Finalizer:  inv.flags.Bool("finalizer"),
		NeverReady: inv.flags.Bool("never-ready"),
		Log:        inv.log,
	}
	if inv.flags.Bool("crash") {
		return fmt.Errorf("version %s was made with --crash, and exits now", m.Version)
	}
	return m.RunInPod(ctx, inv.flags.Bool("webhooks"))
}
