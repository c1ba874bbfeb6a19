package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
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
	removal := api.Removal{StandIns: inv.flags.Bool("stand-ins"), IgnoreMissing: inv.flags.Bool("ignore-missing")}
	if len(inv.args) == 0 && !removal.StandIns {
		return usageErrorf("give the names to remove, or --stand-ins")
	}
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	for _, name := range inv.args {
		ref, err := c.Home().Parse(name)
		if err != nil {
			return usageErrorf("%w", err)
		}
		removal.Names = append(removal.Names, ref.String())
		if twin, ok := loadedTwin(ctx, c, name); ok {
			removal.Names = append(removal.Names, twin.String())
		}
	}
	removed, err := c.Remove(ctx, removal)
	if err != nil {
		return err
	}

	var moved []imageref.Ref
	for i := range removed {
		r := &removed[i]
		r.Name.Name = podName(c.Home(), r.Name.Name)
		if ref, err := c.Home().ParseUntagged(r.Name.Name); err == nil && ref.Tag != "" {
			moved = append(moved, ref)
		}
	}
	forgetErr := inv.forgetTags(ctx, c, moved...)
	if len(removed) == 0 {
		inv.log.Info("There was nothing to remove.")
	}
	return errors.Join(forgetErr, printResult(inv, removed, func(w io.Writer) {
		for _, r := range removed {
			fmt.Fprintf(w, "Removed %s (%s, %s)%s\n", r.Name.Name, r.Origin, briefDigest(r.Digest), resolvesNow(c.Home(), r))
		}
	}))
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

// loadedTwin returns the second name that load and build give an image with no
// host, while both names still mean that image.
func loadedTwin(ctx context.Context, c *client.Client, name string) (imageref.Ref, bool) {
	refs, err := c.Home().Served(name)
	if err != nil || len(refs) < 2 {
		return imageref.Ref{}, false
	}
	first, firstErr := c.Stored(refs[0].Repository).Manifest(ctx, refs[0].Tag)
	twin, twinErr := c.Stored(refs[1].Repository).Manifest(ctx, refs[1].Tag)
	return refs[1], firstErr == nil && twinErr == nil && first.Digest == twin.Digest
}
