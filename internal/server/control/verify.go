package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
)

// verify hashes the whole store, and removes what is damaged.
func (c *Control) verify(ctx context.Context, _ *Call) (api.Verified, error) {
	pins, _ := c.projects.PinsExcept(nil)
	found, err := c.store.Verify(ctx, pins)
	if err != nil {
		return api.Verified{}, err
	}
	result := api.Verified{Files: found.Files, Bytes: found.Bytes, Damaged: []string{}, Broken: []api.Name{}}
	for _, d := range found.Damaged {
		result.Damaged = append(result.Damaged, string(d))
	}
	for _, name := range found.Broken {
		result.Broken = append(result.Broken, describeName(name))
	}
	slices.SortFunc(result.Broken, func(a, b api.Name) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Digest, b.Digest), cmp.Compare(a.Origin, b.Origin))
	})
	result.Broken = slices.Compact(result.Broken)
	return result, nil
}
