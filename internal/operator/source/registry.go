package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Registry is how an Opener reaches images. It is asked only for a source that
// names one, so that files need no registry and no project.
type Registry interface {
	// Home returns the names that mean kreg, which need not run.
	Home() (imageref.Home, error)
	// Resolver returns the resolver to read ref with. For an image that only kreg
	// can have, its Kreg is not nil.
	Resolver(ctx context.Context, ref imageref.Ref) (*resolver.Resolver, error)
}

// Running returns the Registry of a resolver whose kreg runs.
func Running(r *resolver.Resolver) Registry { return running{r} }

type running struct{ resolver *resolver.Resolver }

func (r running) Home() (imageref.Home, error) { return r.resolver.Kreg.Home(), nil }

func (r running) Resolver(context.Context, imageref.Ref) (*resolver.Resolver, error) {
	return r.resolver, nil
}

// Tags lists the tags of a repository, as a pod would see them.
func (o Opener) Tags(ctx context.Context, repository string) ([]string, error) {
	home, err := o.Registry.Home()
	if err != nil {
		return nil, err
	}
	ref, err := home.ParseUntagged(repository)
	if err != nil {
		return nil, err
	}
	images, err := o.Registry.Resolver(ctx, ref)
	if err != nil {
		return nil, err
	}
	return images.Repository(ref).Tags(ctx)
}

func (o Opener) openImage(ctx context.Context, s *Source) error {
	home, err := o.Registry.Home()
	if err != nil {
		return err
	}
	ref, err := home.Parse(s.Name)
	if err != nil {
		return fmt.Errorf("there is no such file, and %w", err)
	}
	images, err := o.Registry.Resolver(ctx, ref)
	if err != nil {
		return err
	}
	m, err := readImage(ctx, images, ref)
	if err != nil {
		return err
	}
	s.Ref = ref.WithDigest(m.Digest.String())
	return s.setImage(ctx, m)
}

// readImage reads a name as a pod would, unless it is in a registry on this machine.
func readImage(ctx context.Context, images *resolver.Resolver, ref imageref.Ref) (*image.Manifest, error) {
	host, _, isUpstream := ref.Upstream()
	switch {
	case !isUpstream:
		m, err := image.Read(ctx, images.Repository(ref), ref.Identifier())
		if errors.Is(err, image.ErrNotFound) {
			return nil, fmt.Errorf("%w; `kreg images` lists what is stored", err)
		}
		return m, err
	case imageref.IsLoopback(host) && images.Kreg != nil:
		return readLoopback(ctx, images, ref)
	default:
		return image.Read(ctx, images.Repository(ref, client.Recorded), ref.Identifier())
	}
}

// readLoopback asks the registry itself: kreg's container has a localhost of its
// own, and a developer's tags move. A name that it lacks may still be a stand-in.
func readLoopback(ctx context.Context, images *resolver.Resolver, ref imageref.Ref) (*image.Manifest, error) {
	m, err := image.Read(ctx, images.Direct(ref), ref.Identifier())
	if !errors.Is(err, image.ErrNotFound) {
		return m, err
	}
	standIn, storeErr := image.Read(ctx, images.Kreg.Stored(ref.Repository), ref.Identifier())
	if storeErr != nil {
		return nil, err
	}
	return standIn, nil
}
