package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// verify hashes the whole store, and removes what is damaged.
func (c *Control) verify(ctx context.Context, _ *Call) (api.Verified, error) {
	pins := c.pinsExcept(nil)
	found, err := c.store.Verify(ctx, pins.names)
	if err != nil {
		return api.Verified{}, err
	}
	result := api.Verified{Files: found.Files, Bytes: found.Bytes, Damaged: []string{}, Broken: []api.Name{}}
	for _, d := range found.Damaged {
		result.Damaged = append(result.Damaged, string(d))
	}
	for _, name := range found.Broken {
		result.Broken = append(result.Broken, c.describeBroken(name, pins))
	}
	slices.SortFunc(result.Broken, func(a, b api.Name) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Digest, b.Digest), cmp.Compare(a.Origin, b.Origin))
	})
	result.Broken = slices.Compact(result.Broken)
	return result, nil
}

// describeBroken names a file by its address, and not by where it is stored.
func (c *Control) describeBroken(name store.Name, pins allPins) api.Name {
	ref := store.Ref{Repo: name.Repo, Digest: name.Digest}
	if pin, ok := pins.items[ref]; ok {
		return api.Name{Name: pin.Name, Digest: pin.Digest, Origin: api.Pinned}
	}
	if item, ok := c.files.Describe(ref); ok {
		return api.Name{Name: item.Name, Digest: item.Digest, Origin: api.Cached}
	}
	return describeName(name)
}
