package build

import (
	"context"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/client"
	sources "github.com/kreg-dev/kreg/internal/source"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// bundleSource builds an operator bundle from its directory.
type bundleSource struct{ *job }

// needs is empty: a bundle only names the images that it runs.
func (s *bundleSource) needs() []string { return nil }

func (s *bundleSource) prepare(ctx context.Context) error { return s.usePath(ctx, s.image.Bundle) }

func (s *bundleSource) build(ctx context.Context) (*artifact.Manifest, error) {
	b, err := s.opener().Bundle(ctx, s.Project.Path(s.image.Bundle))
	if err != nil {
		return nil, err
	}
	if err := b.Validate().Err(); err != nil {
		return nil, sources.Blame(s.image.Bundle, err)
	}
	image, err := b.Image()
	if err != nil {
		return nil, err
	}
	return artifact.FromImage(ctx, image)
}

func (j *job) opener() sources.Opener {
	return sources.Opener{
		Dir:       j.Project.Dir,
		Kreg:      func() (*client.Client, error) { return j.Client, nil },
		Upstreams: func(context.Context) (*upstream.Client, error) { return j.Upstreams, nil },
	}
}
