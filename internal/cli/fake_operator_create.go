package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/fakeoperator"
)

func fakeOperatorCreateCommand() *cli.Command {
	return &cli.Command{
		Name:  "create",
		Usage: "store an operator's images, bundles and catalog, made from nothing",
		Description: "The operator owns the kind Widget, " +
			"and writes its version into each Widget's status.operatorVersion.\n" +
			"Flags that take a list take commas, or can be repeated.",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:  "name",
				Value: "fake-operator",
				Usage: "the package's `NAME`; its API group is NAME.example.com",
			},
			&cli.StringSliceFlag{
				Name:  "versions",
				Value: cli.NewStringSlice("0.1.0,0.2.0"),
				Usage: "the `VERSIONS` to make; each replaces the one before",
			},
			&cli.StringFlag{
				Name:        "repository",
				Usage:       "name the images `REPOSITORY`:vVERSION, with the bundles and the catalog beside them",
				DefaultText: "localhost:PORT/NAME",
			},
			&cli.StringSliceFlag{
				Name:        "channel",
				Usage:       "add the channel `NAME[=VERSIONS]`; the first is the default",
				DefaultText: "stable",
			},
			&cli.StringSliceFlag{
				Name:  "install-modes",
				Usage: "support only these `MODES`: OwnNamespace, SingleNamespace, MultiNamespace, AllNamespaces",
			},
			&cli.StringSliceFlag{
				Name:  "webhooks",
				Usage: "serve webhooks of these `KINDS`: validating, mutating, conversion, or all",
			},
			&cli.BoolFlag{Name: "finalizer", Usage: "hold each Widget with a finalizer"},
			&cli.StringSliceFlag{Name: "depends-on", Usage: "require another `PACKAGE[@RANGE]`"},
			&cli.StringSliceFlag{
				Name:  "deprecate",
				Usage: "deprecate `WHAT`: a version, a channel or the package's name",
			},
			&cli.StringSliceFlag{Name: "crash", Usage: "make `VERSION` exit as it starts"},
			&cli.StringSliceFlag{Name: "never-ready", Usage: "make `VERSION` fail its readiness probe"},
			&cli.StringSliceFlag{
				Name:  "break-crd",
				Usage: "break the CRD from `VERSION[=HOW]` on; HOW is remove-field (the default) or drop-version",
			},
			&cli.StringSliceFlag{Name: "change-selector", Usage: "change the Deployment's selector from `VERSION` on"},
			&cli.StringFlag{Name: "output-dir", TakesFile: true, Usage: "also write each bundle to `DIR`/VERSION"},
			&cli.BoolFlag{Name: "force", Usage: "replace bundles in --output-dir that differ"},
			outputFlag(),
		},
		Action: action(exactly(0), runFakeOperatorCreate),
	}
}

func runFakeOperatorCreate(ctx context.Context, inv *invocation) error {
	flags := inv.flags
	options := fakeoperator.Options{
		Name:           flags.String("name"),
		Versions:       flags.StringSlice("versions"),
		Channels:       flags.StringSlice("channel"),
		InstallModes:   flags.StringSlice("install-modes"),
		Webhooks:       flags.StringSlice("webhooks"),
		Finalizer:      flags.Bool("finalizer"),
		DependsOn:      flags.StringSlice("depends-on"),
		Deprecate:      flags.StringSlice("deprecate"),
		Crash:          flags.StringSlice("crash"),
		NeverReady:     flags.StringSlice("never-ready"),
		BreakCRD:       flags.StringSlice("break-crd"),
		ChangeSelector: flags.StringSlice("change-selector"),
	}
	destination := fakeoperator.Destination{
		Repository: flags.String("repository"),
		Dir:        flags.String("output-dir"),
		Force:      flags.Bool("force"),
	}
	created, err := inv.ws.CreateFakeOperator(ctx, options, destination)
	if err != nil {
		return err
	}
	err = printResult(inv, created, func(w io.Writer) {
		for _, name := range slices.Concat(created.Images, created.Bundles, []string{created.Catalog}) {
			fmt.Fprintln(w, name)
		}
	})
	if err != nil {
		return err
	}
	if len(created.Directories) > 0 {
		inv.log.Infof("Wrote %s", strings.Join(created.Directories, ", "))
	}
	inv.log.Info("\n" + created.NextSteps)
	return nil
}
