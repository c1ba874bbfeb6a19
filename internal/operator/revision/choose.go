package revision

import (
	"context"
	"fmt"

	"github.com/kreg-dev/kreg/internal/operator/upgrade/selector"
)

// Knows tells whether a name is a revision or a selector.
func (r Repository) Knows(ctx context.Context, name string) bool {
	return selector.Is(name) || r.Has(ctx, name)
}

// Choose returns the tag that a selector such as "latest" means. Any other name
// is returned as it is, and so is a selector for which a branch or tag is named.
func (r Repository) Choose(ctx context.Context, name string) (string, error) {
	if !selector.Is(name) || r.Has(ctx, name) {
		return name, nil
	}
	tags, err := r.Tags(ctx)
	if err != nil {
		return "", fmt.Errorf("%s chooses among git's tags: %w", name, err)
	}
	tag, err := selector.Resolve(name, func(within selector.Range) (string, error) { return within.Newest(tags) })
	if err != nil {
		return "", fmt.Errorf("choosing %s among git's tags: %w; a shallow clone needs `git fetch --tags`", name, err)
	}
	return tag, nil
}
