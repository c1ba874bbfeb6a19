package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/workspace"
)

// runPublishLocked is publish --locked, which fills a parent cache.
func runPublishLocked(ctx context.Context, inv *invocation, options workspace.PublishOptions) error {
	if len(inv.args) > 0 {
		return usageErrorf("--locked publishes all of kreg.lock, so it takes no names")
	}
	platforms, err := parsePlatforms(inv.flags)
	if err != nil {
		return err
	}
	published, publishErr := inv.ws.PublishLocked(ctx, platforms, options)
	if published == nil {
		return publishErr
	}
	printErr := printResult(inv, published, func(w io.Writer) {
		for _, image := range published {
			state := "pushed"
			switch {
			case image.Present:
				state = "present"
			case options.DryRun:
				state = "would push"
			}
			if image.Kind != api.KindImage {
				fmt.Fprintf(w, "%s\t%s as %s\n", state, image.Name, image.Target)
				continue
			}
			fmt.Fprintf(w, "%s\t%s@%s\n", state, image.Target, image.Digest)
		}
	})
	return errors.Join(publishErr, printErr)
}
