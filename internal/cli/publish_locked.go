package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// runPublishLocked is publish --locked, which fills a parent cache.
func runPublishLocked(ctx context.Context, inv *invocation) error {
	p, err := inv.project()
	if err != nil {
		return err
	}
	prefix := inv.flags.String("to")
	switch {
	case len(inv.args) > 0:
		return usageErrorf("--locked publishes all of kreg.lock, so it takes no names")
	case prefix == "" && p.Parent == nil:
		return usageErrorf("--locked needs --to PREFIX, or a parent in kreg.yaml")
	case prefix == "":
		prefix = p.Parent.URL
	}
	to := pull.Target{Overwrite: inv.flags.Bool("overwrite"), DryRun: inv.flags.Bool("dry-run")}
	base, err := upstream.ParseURL(prefix)
	if err != nil {
		return usageErrorf("--to: %w", err)
	}
	// A bare host that is the parent's is reached as the parent is.
	if p.Parent != nil && !strings.Contains(prefix, "://") {
		if parent, err := upstream.ParseURL(p.Parent.URL); err == nil && parent.Host == base.Host {
			base.Scheme = parent.Scheme
		}
	}
	platforms, _, err := inv.chosenPlatforms()
	if err != nil {
		return err
	}
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	puller, err := inv.puller(ctx, c)
	if err != nil {
		return err
	}
	if len(puller.Lock.Refs()) == 0 {
		return fmt.Errorf("%s pins nothing; run your tests and then `kreg lock`", p.LockPath())
	}
	if to.Client, err = inv.upstreamsWith(c, api.Settings{Parent: &api.Upstream{URL: base.String()}, CAs: puller.Settings.CAs}); err != nil {
		return err
	}
	puller.Platforms, puller.Progress = platforms, inv.progress()
	published, failure := puller.Publish(ctx, to)
	puller.Progress.Close()
	return errors.Join(failure, printResult(inv, published, func(w io.Writer) {
		for _, image := range published {
			state := "pushed"
			if image.Present {
				state = "present"
			} else if to.DryRun {
				state = "would push"
			}
			fmt.Fprintf(w, "%s\t%s@%s\n", state, image.Target, image.Digest)
		}
	}))
}
