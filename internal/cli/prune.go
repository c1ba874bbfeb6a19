package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/brief"
)

func pruneCommand() *cli.Command {
	return &cli.Command{
		Name:  "prune",
		Usage: "free the space that no name refers to",
		Description: "Pushed tags, the pins of every known project and images known only by digest are always kept.\n" +
			"Cached tags go only with --older-than or --max-size. Pushes and pulls may go on meanwhile.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "dry-run", Usage: "only say what would be freed"},
			&cli.StringFlag{Name: "older-than", Usage: "also evict cached images unused for `DURATION`, such as 12h or 30d"},
			&cli.StringFlag{
				Name:  "max-size",
				Usage: "also evict the least recently used cached images until the store fits in `SIZE`, such as 10GB or 512MiB",
			},
			&cli.StringSliceFlag{Name: "forget", Usage: "stop keeping the pins, settings and record of the project in `DIR`"},
			outputFlag(),
		},
		Action: action(exactly(0), runPrune),
	}
}

func runPrune(ctx context.Context, inv *invocation) error {
	prune, err := pruneRequest(inv.flags)
	if err != nil {
		return err
	}
	pruned, err := inv.ws.Prune(ctx, prune)
	if err != nil {
		return err
	}
	if pruned.SparedBytes > 0 {
		inv.log.Infof("Spared %s that a push of the last hour may still need.", brief.Size(pruned.SparedBytes))
	}
	if prune.MaxSize > 1 && pruned.RemainingBytes > prune.MaxSize {
		inv.log.Warn("The store stays above --max-size: the rest is pushed, pinned or known only by digest. " +
			"See `kreg images` and `kreg rm`.")
	}
	for _, dir := range pruned.Projects {
		inv.log.Infof("Kept the pins of %s.", dir)
	}
	return printResult(inv, pruned, func(w io.Writer) {
		evicted, freed, remain := "Evicted", "Freed", "remain"
		if pruned.DryRun {
			evicted, freed, remain = "Would evict", "Would free", "would remain"
		}
		for _, image := range pruned.Evicted {
			fmt.Fprintf(w, "%s %s, last used %s\n", evicted, image.Name, briefAge(image.LastUsed))
		}
		fmt.Fprintf(w, "%s %s (manifests: %d, blobs: %d); %s %s\n",
			freed, brief.Size(pruned.FreedBytes), pruned.Manifests, pruned.Blobs, brief.Size(pruned.RemainingBytes), remain)
	})
}

// pruneRequest sends a limit of zero as the smallest one, since to the daemon zero means none.
func pruneRequest(flags *cli.Context) (api.Prune, error) {
	prune := api.Prune{DryRun: flags.Bool("dry-run")}
	if text := flags.String("older-than"); flags.IsSet("older-than") {
		age, ok := parseAge(text)
		if !ok {
			return prune, usageErrorf("--older-than %q is not a duration, such as 90m, 12h, 30d or 2w", text)
		}
		prune.OlderThan = max(age, 1)
	}
	if text := flags.String("max-size"); flags.IsSet("max-size") {
		size, ok := parseByteSize(text)
		if !ok {
			return prune, usageErrorf("--max-size %q is not a size, such as 10GB or 512MiB", text)
		}
		prune.MaxSize = max(size, 1)
	}
	for _, dir := range flags.StringSlice("forget") {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return prune, err
		}
		prune.Forget = append(prune.Forget, dir)
	}
	return prune, nil
}

// parseAge adds days and weeks to Go's durations.
func parseAge(text string) (time.Duration, bool) {
	for suffix, hours := range map[string]float64{"d": 24, "w": 7 * 24} {
		number, hasSuffix := strings.CutSuffix(text, suffix)
		count, err := strconv.ParseFloat(number, 64)
		if hasSuffix && err == nil {
			text = strconv.FormatFloat(count*hours, 'f', -1, 64) + "h"
		}
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}

// parseByteSize reads GB as a power of ten, and GiB or Kubernetes' Gi as a power of two.
func parseByteSize(text string) (int64, bool) {
	parse := units.FromHumanSize
	if number, _, binary := strings.Cut(strings.ToLower(text), "i"); binary {
		if unit := strings.ToLower(text[len(number):]); unit != "i" && unit != "ib" {
			return 0, false
		}
		parse = units.RAMInBytes
		text = number
	}
	size, err := parse(text)
	return size, err == nil && size >= 0
}
