package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

func rmCommand() *cli.Command {
	return &cli.Command{
		Name:      "rm",
		Usage:     "remove names, a stand-in before the image that it hides",
		ArgsUsage: "NAME...",
		Description: "NAME@DIGEST removes that image with all its tags. Removing frees no space; `kreg prune` does.\n" +
			"If a name is not stored, nothing is removed.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "stand-ins", Usage: "remove every stand-in"},
			&cli.BoolFlag{Name: "ignore-missing", Usage: "skip the names that are not stored"},
			outputFlag(),
		},
		Action: action(atLeast(0), runRm),
	}
}

func runRm(ctx context.Context, inv *invocation) error {
	removal := api.Removal{
		Names:         inv.args,
		StandIns:      inv.flags.Bool("stand-ins"),
		IgnoreMissing: inv.flags.Bool("ignore-missing"),
	}
	if len(removal.Names) == 0 && !removal.StandIns {
		return usageErrorf("give the names to remove, or --stand-ins")
	}
	removed, err := inv.ws.Remove(ctx, removal)
	if err != nil {
		return err
	}
	home, err := inv.ws.Home()
	if err != nil {
		return err
	}
	if len(removed) == 0 {
		inv.log.Info("There was nothing to remove.")
	}
	return printResult(inv, removed, func(w io.Writer) {
		for _, r := range removed {
			fmt.Fprintf(w, "Removed %s (%s, %s)%s\n", r.Name.Name, r.Origin, briefDigest(r.Digest), resolvesNow(home, r))
		}
	})
}

func resolvesNow(home imageref.Home, removed api.Removed) string {
	if removed.Now != nil {
		return fmt.Sprintf("; it now resolves to the %s %s", removed.Now.Origin, briefDigest(removed.Now.Digest))
	}
	ref, _ := home.ParseUntagged(removed.Name.Name)
	if host, _, ok := ref.Upstream(); ok && ref.Tag != "" {
		return "; its next pull goes to " + host
	}
	return ""
}
