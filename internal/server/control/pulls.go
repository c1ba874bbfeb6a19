package control

import (
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Pulls returns the record of what was pulled since it was last reset.
func (c *Control) Pulls(context.Context) ([]api.Pull, error) { return c.record.Pulls(), nil }

// AddPulls records pulls that did not pass through the registry.
func (c *Control) AddPulls(_ context.Context, pulls []api.Pull) (err error) {
	sources := []api.Source{api.FromPush, api.FromStandIn, api.FromPin, api.FromCache, api.FromNetwork, api.Refused, api.Failed}
	names := make([]store.Name, len(pulls))
	for i, pull := range pulls {
		if names[i], err = parseName(pull.Name, pull.Digest); err != nil {
			return err
		}
		if !slices.Contains(sources, pull.Source) {
			return invalidf("the pull of %s cannot have the source %q", names[i], pull.Source)
		}
	}
	for i, pull := range pulls {
		c.record.Add(names[i], pull)
	}
	return c.record.Save()
}
