package upgrade

import (
	"context"

	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/source"
)

// Store is the deploy.Store of an opener.
type Store struct{ source.Opener }

// Catalog returns a request that has only the facts about a catalog image.
func (s Store) Catalog(ctx context.Context, image string) (olm.Request, error) {
	return catalogbuild.Request(ctx, s.Opener, image)
}
