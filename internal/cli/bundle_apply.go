package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/operator/bundles"
)

func bundleApplyCommand() *cli.Command {
	flags := []cli.Flag{
		&cli.DurationFlag{Name: "timeout", Value: 5 * time.Minute, Usage: "give up after `DURATION`"},
		&cli.BoolFlag{Name: "dry-run", Usage: "list what would be deleted, and change nothing"},
		outputFlag(),
	}
	return &cli.Command{
		Name:      "apply",
		Usage:     "install or upgrade a bundle without OLM, and wait until it runs",
		ArgsUsage: "SOURCE --namespace NS",
		Description: sourceHelp + "\n\n" +
			"It deletes what only an earlier version of the bundle had, but never a CRD or a namespace.",
		Flags:  slices.Concat(convertFlags(), flags, kubeFlags()),
		Action: action(exactly(1), runBundleApply),
	}
}

func runBundleApply(ctx context.Context, inv *invocation) error {
	if err := inv.require("namespace"); err != nil {
		return err
	}
	conversion, err := convertOptions(inv.flags)
	if err != nil {
		return err
	}
	options := bundles.ApplyOptions{
		Source:  inv.args[0],
		Options: conversion,
		DryRun:  inv.flags.Bool("dry-run"),
		Timeout: inv.flags.Duration("timeout"),
	}
	if options.Timeout <= 0 {
		return usageErrorf("--timeout must be positive")
	}
	result, err := inv.ws.ApplyBundle(ctx, options, kubeOptions(inv.flags))
	if err != nil {
		return err
	}
	deleted, applied := "deleted", "applied"
	if options.DryRun {
		deleted, applied = "would delete", "would apply"
	}
	return printResult(inv, result, func(w io.Writer) {
		fmt.Fprintf(w, "%s %d objects of %s\n", applied, len(result.Applied), result.CSV)
		for _, name := range result.Deleted {
			fmt.Fprintln(w, deleted, name)
		}
	})
}
