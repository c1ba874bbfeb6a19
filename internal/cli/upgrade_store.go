package cli

import (
	"context"
	"os"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// upgradeStore reads an upgrade test's bundles and catalogs.
type upgradeStore struct{ inv *invocation }

func (s upgradeStore) Bundle(ctx context.Context, source string) (*bundle.Bundle, error) {
	if _, err := os.Stat(source); err != nil {
		if _, err := s.pinned(ctx); err != nil {
			return nil, err
		}
	}
	return s.inv.sources().Bundle(ctx, source)
}

func (s upgradeStore) Catalog(ctx context.Context, image string) (olm.Request, error) {
	if _, err := s.pinned(ctx); err != nil {
		return olm.Request{}, err
	}
	return catalogbuild.Request(ctx, s.inv.sources(), image)
}

func (s upgradeStore) Tags(ctx context.Context, repository string) ([]string, error) {
	c, err := s.pinned(ctx)
	if err != nil {
		return nil, err
	}
	ref, err := c.Home().ParseUntagged(repository)
	if err != nil {
		return nil, err
	}
	return remote.List(c.Repository(ref.Repository), c.Options(ctx)...)
}

// pinned returns the registry, running and serving the project's kreg.lock, so
// that a bundle's tag means here what it will mean in the cluster.
func (s upgradeStore) pinned(ctx context.Context) (*client.Client, error) {
	c, err := s.inv.registry(ctx)
	if err != nil {
		return nil, err
	}
	return c, s.inv.handPins(ctx, c)
}
